package lanes

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/dispatcher/internal/attempt"
)

const (
	// idleAfter is how long a lane with nothing to do remembers how its endpoint behaved.
	idleAfter = time.Minute
	// unloadAfter is how long a lane that starts nothing keeps its head in memory.
	unloadAfter = 5 * time.Second
	// maxUnwritten holds a lane back while the journal cannot keep up with it.
	maxUnwritten = 8192
	// distantAfter slow answers are the endpoint's doing, and no pause of this process.
	distantAfter = 4
)

// job is I/O that a lane wants done. It runs without the lock, and what it returns runs with it.
type job func(context.Context) (finish func(now time.Time))

// lane is one webhook's deliveries.
type lane struct {
	partition *partition
	queue     queue
	ordering
	// seen is the last message that had something for it. See [arrears] for the other two.
	seen, leftFrom, leftTo uint64

	// webhook is nil until the directory has it, and target until a job has opened it.
	webhook *wire.Webhook
	target  Target
	opening bool
	// braked means paused, with nothing cancelled left at the head to throw away.
	braked  bool
	broken  error
	limiter *rate.Limiter
	timer   *time.Timer

	standing standing
	// took is how long the last attempt took, and slowAnswers how many have been slow since one was prompt.
	took        time.Duration
	slowAnswers int
	// window is how many requests the endpoint's answers have earned.
	window, inFlight int
	// unwritten counts its entries in the journal.
	unwritten int
	active    time.Time
	// inTurn means that the scheduler has it in a ring.
	inTurn bool
}

func (l *lane) wake() { l.partition.enqueue(l) }

// configure takes a new version of the webhook.
func (l *lane) configure(w *wire.Webhook) {
	l.webhook, l.target, l.broken = w, nil, nil
	l.braked = w.GetPaused() && len(w.GetCancellations()) == 0
	perSecond := w.GetMaxPerSecond()
	// The burst makes up for timers that fire a few milliseconds late.
	burst := 1 + int(perSecond/200)
	switch {
	case perSecond == 0:
		l.limiter = nil
	case l.limiter == nil:
		l.limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
	default:
		l.limiter.SetLimit(rate.Limit(perSecond))
		l.limiter.SetBurst(burst)
	}
	l.offerAll()
	l.wake()
}

// next returns what the lane wants done now. After nil, whatever lifts the obstacle wakes it.
func (l *lane) next(now time.Time) job {
	for l.mayStart() {
		q, load := l.choose(now)
		if q == nil {
			return load
		}
		it := q.peek()
		switch {
		case it.delivery.GetWebhookVersion() > l.webhook.GetVersion():
			return nil
		case l.cancels(it):
			q.pop()
			l.record(it, attempt.Cancelled(it.event, it.delivery))
			continue
		case l.webhook.GetPaused():
			l.braked = true
			return nil
		case l.target == nil:
			return l.open()
		case !l.allowedByRate(now):
			return nil
		}
		q.pop()
		return l.send(it, q.key)
	}
	return nil
}

func (l *lane) mayStart() bool {
	return l.webhook != nil && !l.braked && l.unwritten < maxUnwritten &&
		l.inFlight < max(1, min(l.partition.sockets.allowance(l.standing, l.window), int(l.webhook.GetMaxConcurrency()))) &&
		l.partition.admits(l)
}

// choose returns a queue whose first item is next, or else a job that reads one from disk, or neither.
func (l *lane) choose(now time.Time) (*queue, job) {
	for {
		if q, load := l.chooseKey(now); q != nil || load != nil {
			return q, load
		}
		it := l.queue.peek()
		switch {
		case it == nil:
			if l.inArrears() && l.queue.empty() {
				l.partition.arrears.starving[l] = struct{}{}
			}
			return nil, l.queue.load()
		case !l.webhook.GetOrdered():
			// Reading ahead keeps the window full.
			if len(l.queue.head) <= l.inFlight {
				if load := l.queue.load(); load != nil {
					return nil, load
				}
			}
			return &l.queue, nil
		case !l.sortIntoKey(it, now):
			return nil, nil
		}
	}
}

func (l *lane) cancels(it *item) bool {
	version, e := it.delivery.GetWebhookVersion(), it.event
	return l.webhook.GetDeleted() || version < l.webhook.GetFirstVersion() ||
		slices.ContainsFunc(l.webhook.GetCancellations(), func(c *wire.Cancellation) bool {
			return version < c.GetVersion() && c.GetFirstStamp() <= e.GetStamp() && e.GetStamp() <= c.GetLastStamp() &&
				(c.GetEventType() == "" || c.GetEventType() == e.GetType()) &&
				(c.GetEventId() == "" || c.GetEventId() == e.GetId())
		})
}

func (l *lane) allowedByRate(now time.Time) bool {
	if l.limiter == nil || l.limiter.AllowN(now, 1) {
		return true
	}
	wait := time.Duration((1 - l.limiter.TokensAt(now)) / float64(l.limiter.Limit()) * float64(time.Second))
	if l.timer == nil {
		l.timer = l.partition.after(wait, l.wake)
	} else {
		l.timer.Reset(wait)
	}
	return false
}

// open returns the job that unseals the webhook's credentials.
func (l *lane) open() job {
	if l.opening || l.broken != nil {
		return nil
	}
	l.opening = true
	w := l.webhook
	return func(context.Context) func(time.Time) {
		target, err := l.partition.Open(w)
		return func(time.Time) {
			if l.opening = false; l.webhook == w {
				l.target, l.broken = target, err
			}
		}
	}
}

// send returns the job that makes one attempt. k is the item's ordering key, if it has one.
func (l *lane) send(it *item, k *key) job {
	target, e, delivery := l.target, it.event, it.delivery
	l.inFlight++
	socket := l.partition.sockets.take(l.standing)
	if k != nil {
		k.busy = true
	}
	return func(ctx context.Context) func(time.Time) {
		result := target.Try(ctx, e, delivery)
		aborted := ctx.Err() != nil
		return func(now time.Time) {
			l.inFlight--
			outlived := l.partition.sockets.release(socket)
			// What cut the attempt short was not the endpoint's doing, and the next owner makes it again.
			if !aborted {
				l.learn(result, outlived)
				l.conclude(it, k, result, now)
			}
		}
	}
}

// learn opens the window with each answer, and halves it when one fails to come.
func (l *lane) learn(result attempt.Result, outlived bool) {
	l.took = time.Duration(result.Outcome.GetAttempt().GetDurationMicros()) * time.Microsecond
	if result.TimedOut {
		l.standing, l.window = stalled, l.window/2
		return
	}
	l.window = min(max(l.window, firstWindow)+1, int(l.webhook.GetMaxConcurrency()))
	if outlived {
		l.slowAnswers++
	} else if l.took < paceEvery {
		l.slowAnswers = 0
	}
	if l.standing = prompt; l.slowAnswers >= distantAfter {
		l.standing = distant
	}
}

func (l *lane) conclude(it *item, k *key, result attempt.Result, now time.Time) {
	if result.Outcome.GetState() != wire.State_STATE_SUCCEEDED && l.cancels(it) {
		result.Cancel()
	}
	if k != nil {
		k.busy = false
		if result.Retry != nil {
			// It waits at the head of its key, not in a tier.
			k.retry.push(&item{payload: it.payload, delivery: result.Retry}, now)
			result.Retry = nil
		}
		l.offer(k)
	}
	l.record(it, result)
}

func (l *lane) record(it *item, result attempt.Result) {
	l.unwritten++
	l.partition.record(entry{lane: l, item: it, Result: result})
}

// tidy frees what the lane does not need, and reports whether that is all of it.
func (l *lane) tidy(now time.Time) (idle bool) {
	if l.inFlight > 0 || l.opening {
		return false
	}
	quiet := now.Sub(l.active)
	if quiet > unloadAfter {
		l.queue.unload()
	}
	return quiet > idleAfter && l.queue.empty() && !l.inArrears() && len(l.keys) == 0 && l.unwritten == 0 &&
		(l.limiter == nil || l.limiter.TokensAt(now) >= 1)
}
