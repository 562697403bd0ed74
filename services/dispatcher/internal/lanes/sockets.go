package lanes

import "runtime"

// standing is what a lane knows of its endpoint.
type standing uint8

const (
	prompt standing = iota
	// distant means that it answers, and has always taken a while of late.
	distant
	untried
	// stalled means that its last attempt timed out.
	stalled
	standings
)

const (
	// firstWindow is what a lane may have in flight before any answer, while sockets are plentiful.
	firstWindow = 8
	// freeShare is the part of the free sockets that one lane may hold. However many lanes
	// are greedy, they leave some free, and a newcomer can have as many as each of them.
	freeShare = 16
)

// sockets shares the process's requests in flight among its lanes.
type sockets struct {
	limit int
	// used counts all requests, and doubtful those of lanes that had no recent answer.
	used, doubtful int
	pacer          pacer
}

// socket is the right to one request.
type socket struct {
	by         standing
	generation int
}

func newSockets(limit int) sockets {
	cores := runtime.GOMAXPROCS(0)
	return sockets{limit: limit, pacer: pacer{limit: [standings]int{
		prompt: 32 * cores, distant: 32 * cores, untried: 32 * cores,
		// Each of these needs a handshake, and their time-outs come in waves.
		stalled: 2 * cores,
	}}}
}

// free returns how many more requests lanes of a standing may start. Those that are known to
// hang stop at half of the limit, which leaves room for endpoints that have yet to be tried.
func (s *sockets) free(of standing) int {
	switch free := s.limit - s.used; of {
	case stalled:
		return min(free, s.limit/2-s.doubtful)
	case untried:
		return min(free, s.limit*3/4-s.doubtful)
	default:
		return free
	}
}

// allowance returns how many requests a lane may have in flight. It may always have one, if one is free.
func (s *sockets) allowance(of standing, window int) int {
	if s.doubtful < s.limit/8 {
		window = max(window, firstWindow)
	}
	return min(window, s.free(of)/freeShare)
}

func (s *sockets) take(by standing) socket {
	s.count(by, 1)
	return socket{by: by, generation: s.pacer.take(by)}
}

// release reports whether the request outlived its place in the pacer.
func (s *sockets) release(taken socket) (outlived bool) {
	s.count(taken.by, -1)
	return s.pacer.release(taken.by, taken.generation)
}

func (s *sockets) count(by standing, n int) {
	if s.used += n; by == untried || by == stalled {
		s.doubtful += n
	}
}
