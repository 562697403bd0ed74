package webhooks

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// resealTogether is how many webhooks share one wait for the broker.
const resealTogether = 100

// Reseal seals all credentials with the current key, in the database and on the broker.
// It needs only the Service's Pool, Feed and Keyring.
func (s *Service) Reseal(ctx context.Context, progress func(done, total int)) error {
	ids, err := query.New(s.Pool).WebhooksSealedOtherwise(ctx, s.Keyring.CurrentID())
	if err != nil {
		return err
	}
	done := 0
	progress(done, len(ids))
	for group := range slices.Chunk(ids, resealTogether) {
		for _, id := range group {
			// A transaction for each, since one that held several locks could deadlock with an erasure.
			err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error { return changeIn(ctx, tx, access.System(), id.String(), s.reseal) })
			if UnlessGone(err) != nil {
				return fmt.Errorf("webhook %s: %w", id, err)
			}
		}
		if err := s.Feed.Flush(ctx); err != nil {
			return err
		}
		done += len(group)
		progress(done, len(ids))
	}
	// A run that was cut short may have left rows in the outbox, and this one nothing to seal.
	return s.Feed.Commit(ctx, func(ctx context.Context, tx pgx.Tx) error {
		return audit.Record(ctx, tx, access.System(), audit.Entry{
			Action: "credentials.resealed", Target: "*", Detail: fmt.Sprintf("%d webhooks", done),
		})
	})
}

func (s *Service) reseal(_ context.Context, _ pgx.Tx, w *query.Webhook) error {
	credentials, err := s.Keyring.OpenCredentials(w.ID.String(), w.SealedCredentials)
	if err == nil {
		w.SealedCredentials, err = s.Keyring.SealCredentials(w.ID.String(), credentials)
	}
	return err
}
