package lanes

// standing is what a lane knows of its endpoint.
type standing uint8

const (
	answering standing = iota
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

func (s *sockets) take(by standing) { s.count(by, 1) }

func (s *sockets) release(by standing) { s.count(by, -1) }

func (s *sockets) count(by standing, n int) {
	if s.used += n; by != answering {
		s.doubtful += n
	}
}
