package webhooks

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// maxCancellations keeps a webhook's message small, and the check before each attempt quick.
const maxCancellations = 256

// Cancel tells dispatchers to end the deliveries of a webhook that match c and exist by now.
// c is a part of what the caller asked for, and grows to replace the older cancellations that lie within that.
// It runs also in the same transaction, with the version that the cancellation gets.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, id uuid.UUID, c, asked *wire.Cancellation,
	also func(tx pgx.Tx, version int64) error,
) error {
	if err := caller.MayWrite(); err != nil {
		return err
	}
	return s.change(ctx, caller, id.String(), func(_ context.Context, tx pgx.Tx, w *query.Webhook) error {
		added := proto.CloneOf(c)
		added.Version = w.Version
		kept, _, err := dropCancellations(w, func(older *wire.Cancellation) bool {
			if !covers(asked, older) {
				return false
			}
			added.FirstStamp = min(added.GetFirstStamp(), older.GetFirstStamp())
			added.LastStamp = max(added.GetLastStamp(), older.GetLastStamp())
			return true
		})
		if err != nil {
			return err
		}
		if len(kept) >= maxCancellations {
			return problem.OverLimit("", "webhook %s has %d cancellations under way; wait for them, or replace them with a wider one", id, len(kept))
		}
		if err := setCancellations(w, append(kept, added)); err != nil {
			return err
		}
		return also(tx, w.Version)
	})
}

// ForgetCancellations drops a webhook's cancellations up to a version, once no delivery that they match is left.
func (s *Service) ForgetCancellations(ctx context.Context, id uuid.UUID, upToVersion int64) error {
	return UnlessGone(s.change(ctx, access.System(), id.String(), func(_ context.Context, _ pgx.Tx, w *query.Webhook) error {
		kept, dropped, err := dropCancellations(w, func(c *wire.Cancellation) bool { return c.GetVersion() <= upToVersion })
		if err != nil {
			return err
		}
		if !dropped {
			return errUnchanged
		}
		return setCancellations(w, kept)
	}))
}

// covers reports whether a cancellation ends all that an older one does.
func covers(c, older *wire.Cancellation) bool {
	return c.GetFirstStamp() <= older.GetFirstStamp() && c.GetLastStamp() >= older.GetLastStamp() &&
		(c.GetEventType() == "" || c.GetEventType() == older.GetEventType()) &&
		(c.GetEventId() == "" || c.GetEventId() == older.GetEventId())
}

func dropCancellations(w *query.Webhook, drop func(*wire.Cancellation) bool) (kept []*wire.Cancellation, dropped bool, err error) {
	var stored wire.Webhook
	err = proto.Unmarshal(w.Cancellations, &stored)
	kept = slices.DeleteFunc(stored.GetCancellations(), drop)
	return kept, len(kept) < len(stored.GetCancellations()), err
}

func setCancellations(w *query.Webhook, cancellations []*wire.Cancellation) (err error) {
	w.Cancellations, err = proto.Marshal(&wire.Webhook{Cancellations: cancellations})
	return err
}
