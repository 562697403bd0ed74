package history

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/audit"
	"github.com/hookline-dev/hookline/services/registry/internal/ledger"
)

// ListDeadLetters returns dead deliveries that were neither replayed nor discarded, and unreadable messages, newest first.
func (s *Service) ListDeadLetters(ctx context.Context, caller access.Caller, params api.ListDeadLettersParams) (api.DeadLetterList, error) {
	if err := caller.MayInspect(); err != nil {
		return api.DeadLetterList{}, err
	}
	filter, err := ledger.ParseDeadLetterFilter(caller, api.DeadLetterFilter{
		Kind: params.Kind, Tenant: params.Tenant, WebhookID: params.WebhookID, Type: params.Type,
		Since: (*api.Time)(params.Since), Until: (*api.Time)(params.Until),
	})
	if err != nil {
		return api.DeadLetterList{}, err
	}
	page, err := parsePage(params.Limit, params.Cursor, nil)
	if err != nil {
		return api.DeadLetterList{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.DeadLetterList, error) {
		selection, err := filter.Select(ctx, tx, page.window)
		if err != nil {
			return api.DeadLetterList{}, err
		}
		keys, next, err := page.keys(ctx, tx, selection)
		if err != nil {
			return api.DeadLetterList{}, err
		}
		letters, err := loadDeadLetters(ctx, tx, caller, keys)
		return api.DeadLetterList{Data: letters, NextCursor: next}, err
	})
}

// GetDeadLetter returns a dead letter with its original bytes.
func (s *Service) GetDeadLetter(ctx context.Context, caller access.Caller, id string) (api.DeadLetter, error) {
	if err := caller.MayInspect(); err != nil {
		return api.DeadLetter{}, err
	}
	return read(ctx, s, func(tx pgx.Tx) (api.DeadLetter, error) {
		key, letter, err := findDeadLetter(ctx, tx, caller, id)
		if err != nil {
			return api.DeadLetter{}, err
		}
		query := `SELECT data FROM events WHERE stamp = $1`
		if letter.Kind == api.DeadLetterKindUnreadable {
			query = `SELECT body FROM unreadable_messages WHERE stamp = $1`
		}
		letter.Body = &[]byte{}
		return letter, tx.QueryRow(ctx, query, key.Stamp).Scan(letter.Body)
	})
}

// DiscardDeadLetter takes a dead letter off the list. A delivery stays in its tenant's history, as dead.
func (s *Service) DiscardDeadLetter(ctx context.Context, caller access.Caller, id string) error {
	if err := caller.MayAdminister(); err != nil {
		return err
	}
	return ledger.Write(ctx, s.pool, func(tx pgx.Tx) error {
		key, letter, err := findDeadLetter(ctx, tx, caller, id)
		if err != nil {
			return err
		}
		if letter.Kind == api.DeadLetterKindUnreadable {
			_, err = tx.Exec(ctx, `DELETE FROM unreadable_messages WHERE stamp = $1`, key.Stamp)
		} else {
			_, err = tx.Exec(ctx, `UPDATE undelivered SET discarded = true WHERE webhook_id = $1 AND stamp = $2`, key.Webhook, key.Stamp)
		}
		if err != nil {
			return fmt.Errorf("discard a dead letter: %w", err)
		}
		entry := audit.Entry{Action: "dead_letter.discarded", Target: letter.ID, Tenant: api.Value(letter.Tenant, "")}
		return audit.Record(ctx, tx, caller, entry)
	})
}

func findDeadLetter(ctx context.Context, tx pgx.Tx, caller access.Caller, id string) (ledger.Key, api.DeadLetter, error) {
	notFound := problem.NotFound("dead letter", id)
	filter, err := ledger.ParseDeadLetterFilter(caller, api.DeadLetterFilter{ID: &id})
	if err != nil {
		return ledger.Key{}, api.DeadLetter{}, notFound
	}
	selection, err := filter.Select(ctx, tx, ledger.Window{})
	if err != nil {
		return ledger.Key{}, api.DeadLetter{}, err
	}
	keys, err := selection.Keys(ctx, tx)
	if err != nil {
		return ledger.Key{}, api.DeadLetter{}, err
	}
	letters, err := loadDeadLetters(ctx, tx, caller, keys)
	if err != nil {
		return ledger.Key{}, api.DeadLetter{}, err
	}
	if len(letters) == 0 {
		return ledger.Key{}, api.DeadLetter{}, notFound
	}
	return keys[0], letters[0], nil
}

type unreadableRow struct {
	Stamp    int64
	Tenant   string
	TestMode bool
	Type     string
	Details  ledger.StoredUnreadable
	Kept     int64
}

// loadDeadLetters returns both kinds in the order of their keys.
func loadDeadLetters(ctx context.Context, tx pgx.Tx, caller access.Caller, keys []ledger.Key) ([]api.DeadLetter, error) {
	deliveries, err := loadDeliveries(ctx, tx, caller, keys...)
	if err != nil {
		return nil, err
	}
	messages, err := ledger.Collect[unreadableRow](ctx, tx, `SELECT m.stamp, tenant, test_mode, type, details, octet_length(body)
		FROM `+ledger.Keyed+` JOIN unreadable_messages m USING (stamp)`, ledger.Args(keys)...)
	if err != nil {
		return nil, fmt.Errorf("read unreadable messages: %w", err)
	}
	byKey := map[ledger.Key]api.DeadLetter{}
	for _, d := range deliveries {
		byKey[ledger.Key{Stamp: d.Stamp, Webhook: d.Webhook}] = d.deadLetter()
	}
	for _, m := range messages {
		byKey[ledger.Key{Stamp: m.Stamp, Webhook: uuid.Nil}] = m.deadLetter()
	}
	letters := []api.DeadLetter{}
	for _, key := range keys {
		if letter, ok := byKey[key]; ok {
			letters = append(letters, letter)
		}
	}
	return letters, nil
}

func (r deliveryRow) deadLetter() api.DeadLetter {
	last := r.Last.Message
	return api.DeadLetter{
		ID: r.id(), Kind: api.DeadLetterKindDelivery, Reason: last.GetError(), AcceptedAt: api.Time(wire.StampTime(r.Stamp)),
		DeadAt: api.Time(time.UnixMicro(last.GetStartedMicros() + last.GetDurationMicros())),
		Tenant: &r.Tenant, TestMode: &r.TestMode, EventID: &r.EventID, Type: &r.Type, WebhookID: new(r.Webhook.String()),
	}
}

func (r unreadableRow) deadLetter() api.DeadLetter {
	u, at := r.Details.Message, api.Time(wire.StampTime(r.Stamp))
	letter := api.DeadLetter{
		ID: wire.UnreadableID(r.Stamp), Kind: api.DeadLetterKindUnreadable, Reason: u.GetReason(), AcceptedAt: at, DeadAt: at,
		Tenant: api.Optional(r.Tenant), Type: api.Optional(r.Type), Subject: &u.Subject, Truncated: api.Optional(u.GetSize() > r.Kept),
	}
	if r.Tenant != "" {
		letter.TestMode = &r.TestMode
	}
	return letter
}
