package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hookline-dev/hookline/pkg/health"
)

// Patience bounds each wait. It is long because the machine may be loaded, and costs nothing when all is well.
const Patience = time.Minute

// ErrHopeless ends an [Await] at once.
var ErrHopeless = errors.New("gave up")

// Await calls check until it succeeds, for at most [Patience]. Its error is check's last.
func Await(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil || errors.Is(err, ErrHopeless) {
			return err
		}
		if health.Sleep(ctx, pause) != nil {
			return fmt.Errorf("waited in vain: %w", err)
		}
	}
}
