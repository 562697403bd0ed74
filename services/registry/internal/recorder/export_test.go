package recorder

import (
	"context"

	"github.com/hookline-dev/hookline/pkg/bus"
)

// ErrMoved is how a recorder learns that it is no longer the only one.
var ErrMoved = errMoved

// Open returns a function that records some messages in one transaction, without a reader or its pace.
func Open(ctx context.Context, cfg Config) (record func(...bus.Message) error, err error) {
	r := &recorder{Config: cfg}
	return func(msgs ...bus.Message) error {
		b := newBatch(r.Log)
		for _, msg := range msgs {
			b.add(msg)
		}
		return r.record(ctx, b)
	}, r.resume(ctx)
}
