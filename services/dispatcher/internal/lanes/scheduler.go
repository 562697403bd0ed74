package lanes

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/attempt"
)

// Directory is the view of webhooks.
type Directory interface {
	Lookup(id string) *wire.Webhook
	Fresh(now time.Time) bool
}

// Target makes attempts at one version of a webhook.
type Target interface {
	Try(ctx context.Context, e *wire.Event, d *wire.Delivery) attempt.Result
}

// Config is what a Scheduler needs. All of it is required.
type Config struct {
	Bus       *bus.Bus
	Log       *slog.Logger
	Monitor   *health.Monitor
	Directory Directory
	// Open fails only through Hookline's own fault, and the webhook's deliveries then wait.
	Open func(*wire.Webhook) (Target, error)
	// MaxSockets bounds the requests in flight.
	MaxSockets int
}

// Scheduler runs the partitions that a process owns.
type Scheduler struct {
	Config

	mu         sync.Mutex
	partitions map[*partition]struct{}
	sockets    sockets
	// rings holds the lanes that may have work, by standing, in the order of their turns.
	rings [standings][]*lane
	// ring is the one that was served last.
	ring standing
	// loading counts the chunks being read, and waitingToLoad holds the queues that found too many.
	loading       int
	waitingToLoad []*queue
	// pacing means that the pacer's clock is running.
	pacing bool
}

// NewScheduler returns a scheduler with no partitions.
func NewScheduler(cfg Config) *Scheduler {
	return &Scheduler{Config: cfg, partitions: map[*partition]struct{}{}, sockets: newSockets(cfg.MaxSockets)}
}

// Changed tells the scheduler that the directory has a new version of a webhook.
func (s *Scheduler) Changed(webhookID string) {
	s.update(func(time.Time) {
		for p := range s.partitions {
			if l := p.lanes[webhookID]; l != nil {
				l.configure(s.Directory.Lookup(webhookID))
			}
		}
	})
}

// Confirmed tells the scheduler that the directory is fresh.
func (s *Scheduler) Confirmed() { s.update(func(time.Time) {}) }

// update makes a change under the lock, and then starts all the work that it can.
func (s *Scheduler) update(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	change(now)
	s.startAll(now)
}

func (s *Scheduler) enqueue(l *lane) {
	if !l.inTurn {
		l.inTurn, s.rings[l.standing] = true, append(s.rings[l.standing], l)
	}
}

// turn is a job with the lane that asked for it.
type turn struct {
	lane       *lane
	job        job
	generation *sync.WaitGroup
}

func (s *Scheduler) startAll(now time.Time) {
	for t, ok := s.nextTurn(now); ok; t, ok = s.nextTurn(now) {
		go s.work(t)
	}
	if !s.pacing && s.sockets.used > 0 {
		s.pacing = true
		time.AfterFunc(paceEvery, s.pace)
	}
}

func (s *Scheduler) pace() {
	busy := processorsBusy()
	s.update(func(time.Time) {
		s.sockets.pacer.tick(busy)
		s.pacing = false
	})
}

// work does one turn after another, since a new goroutine would have to grow its stack again.
func (s *Scheduler) work(t turn) {
	for more := true; more; {
		finish := t.job(t.lane.partition.ctx)

		s.mu.Lock()
		now := time.Now()
		finish(now)
		t.lane.active = now
		t.lane.wake()
		t.generation.Done()
		t, more = s.nextTurn(now)
		s.startAll(now)
		s.mu.Unlock()
	}
}

// maxLoading keeps thousands of lanes from reading their backlogs all at once.
const maxLoading = 32

func (s *Scheduler) nextTurn(now time.Time) (turn, bool) {
	if !s.Directory.Fresh(now) {
		return turn{}, false
	}
	for l := s.nextLane(); l != nil; l = s.nextLane() {
		if l.standing != s.ring {
			// An answer came while it waited, and now other limits hold for it.
			s.enqueue(l)
			continue
		}
		j := l.next(now)
		if j == nil {
			continue
		}
		t := turn{lane: l, job: j, generation: l.partition.jobs}
		t.generation.Add(1)
		l.active = now
		l.wake()
		return t, true
	}
	return turn{}, false
}

// nextLane takes a lane from each ring in turn that has a socket to give.
func (s *Scheduler) nextLane() *lane {
	if s.loading < maxLoading && len(s.waitingToLoad) > 0 {
		q := s.waitingToLoad[0]
		q.waiting, s.waitingToLoad = false, shift(s.waitingToLoad)
		q.wake()
	}
	for range standings {
		s.ring = (s.ring + 1) % standings
		ring := s.rings[s.ring]
		if len(ring) > 0 && s.sockets.free(s.ring) > 0 && s.sockets.pacer.open(s.ring) {
			l := ring[0]
			l.inTurn, s.rings[s.ring] = false, shift(ring)
			return l
		}
	}
	return nil
}
