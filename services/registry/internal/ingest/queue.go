package ingest

import (
	"context"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	// maxGroup leaves room for a claim beside each event in an atomic batch.
	maxGroup = bus.MaxAtomic / 2
	maxWait  = 10 * time.Second
)

var errBusy = problem.New(http.StatusTooManyRequests, "overloaded",
	"the event was not stored within %s, because events come faster than the broker takes them", maxWait)

// queue writes one group of submissions at a time. It fills a group from each tenant in turn,
// so that a tenant's burst delays only that tenant.
type queue struct {
	// write must finish every submission.
	write func(context.Context, []*submission)
	// turn may be shared with other queues. While one waits for it, its next group grows.
	turn chan struct{}

	mu      sync.Mutex
	writing bool
	waiting map[string][]queued
	// turns holds each tenant that has something waiting, once.
	turns []string
}

type queued struct {
	*submission
	size  int
	since time.Time
}

func (q *queue) push(ctx context.Context, subs []*submission) {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[string][]queued{}
	}
	for _, sub := range subs {
		tenant := sub.event.GetTenant()
		if len(q.waiting[tenant]) == 0 {
			q.turns = append(q.turns, tenant)
		}
		q.waiting[tenant] = append(q.waiting[tenant], queued{submission: sub, size: proto.Size(sub.event), since: now})
	}
	if !q.writing {
		q.writing = true
		// Other requests share these writes, so this one's end must not cancel them.
		go q.drain(context.WithoutCancel(ctx))
	}
}

func (q *queue) drain(ctx context.Context) {
	for more := true; more; {
		q.turn <- struct{}{}
		group := q.take()
		if more = len(group) > 0; more {
			q.write(ctx, group)
		}
		<-q.turn
	}
}

// take returns the next group. If there is none, the next push starts writing again.
func (q *queue) take() (group []*submission) {
	now, size := time.Now(), 0
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.turns) > 0 && len(group) < maxGroup {
		tenant := q.turns[0]
		next, rest := q.waiting[tenant][0], q.waiting[tenant][1:]
		if size += next.size; size > wire.BatchBytes && len(group) > 0 {
			break
		}
		if q.turns = q.turns[1:]; len(rest) > 0 {
			q.waiting[tenant], q.turns = rest, append(q.turns, tenant)
		} else {
			delete(q.waiting, tenant)
		}
		if now.Sub(next.since) > maxWait {
			finish([]*submission{next.submission}, errBusy)
		} else {
			group = append(group, next.submission)
		}
	}
	q.writing = len(group) > 0
	return group
}
