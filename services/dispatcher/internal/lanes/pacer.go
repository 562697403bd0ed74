package lanes

import (
	"runtime/metrics"
	"time"
)

const (
	// paceEvery is the length of a generation. A request counts for its own generation and the next.
	paceEvery = 20 * time.Millisecond
	// maxStretch is how many times longer a generation lasts while the processors are busy.
	maxStretch = 10
)

// pacer bounds the requests that began a moment ago and are not answered yet. When the processors are
// the limit, more requests at once would only cost handshakes, which slow the answers, which would ask
// for more still. A request that takes longer is waiting for its endpoint, and soon stops counting.
type pacer struct {
	generation int
	stretch    int
	// limit, current and previous are by standing.
	limit, current, previous [standings]int
}

func (p *pacer) open(to standing) bool { return p.current[to]+p.previous[to] < p.limit[to] }

// take counts a request, and returns the generation to release it with.
func (p *pacer) take(by standing) (generation int) {
	p.current[by]++
	return p.generation
}

// release reports whether the request had stopped counting.
func (p *pacer) release(by standing, generation int) (outlived bool) {
	switch {
	case by == distant:
		// These always outlive it, so what is bounded is how much their number grows in a generation.
		p.current[by]--
	case generation == p.generation:
		p.current[by]--
	case generation == p.generation-1:
		p.previous[by]--
	}
	return generation < p.generation-1
}

// tick is called every paceEvery while there are requests.
func (p *pacer) tick(busy bool) {
	if p.stretch++; !busy || p.stretch >= maxStretch {
		p.generation, p.stretch, p.previous, p.current = p.generation+1, 0, p.current, [standings]int{}
		p.previous[distant] = 0
	}
}

// processorsBusy reports whether a goroutine is waiting for its turn to run.
func processorsBusy() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() > 0
}
