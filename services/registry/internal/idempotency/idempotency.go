// Package idempotency gives a caller that repeats an Idempotency-Key the first answer again.
//
// A request claims its key in PostgreSQL, and repeats on any replica wait for its answer. Code that creates
// something calls [Record] in the same transaction, so that no crash or 503 can lead to a second creation.
package idempotency

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

// Header carries the key.
const Header = "Idempotency-Key"

const (
	maxKeyBytes    = 255
	answerLifetime = 24 * time.Hour
	// claimLifetime is how long a replica that crashed keeps a key. A live one renews its claim.
	claimLifetime = 5 * time.Second
	maxPoll       = 200 * time.Millisecond
	resealRows    = 500
)

// Answer is what a request was told.
type Answer struct {
	Status int    `json:"status"`
	Body   []byte `json:"body"`
}

// record is only ever stored sealed: the answer may hold a secret, and the hash would let one be guessed.
type record struct {
	Answer
	RequestHash []byte `json:"requestHash"`
}

// Store keeps answers for a day. It is safe for concurrent use.
type Store struct {
	queries *query.Queries
	keyring *seal.Keyring
}

// New returns a Store.
func New(pool *pgxpool.Pool, keyring *seal.Keyring) *Store {
	return &Store{queries: query.New(pool), keyring: keyring}
}

type claim struct {
	keyring     *seal.Keyring
	id          []byte
	holder      uuid.UUID
	requestHash []byte
}

type claimKey struct{}

// Do calls serve and returns nil, unless the caller has used the key before: then it returns the first answer.
// An answer that tells the caller to try again is not kept.
func (s *Store) Do(ctx context.Context, caller access.Caller, key string, request []byte,
	serve func(context.Context) Answer,
) (*Answer, error) {
	if err := database.CheckText(Header, key, maxKeyBytes); err != nil {
		return nil, err
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%s %s %t %s", caller.KeyID, caller.Tenant, caller.TestMode, key))
	requestHash := sha256.Sum256(request)
	c := &claim{keyring: s.keyring, id: id[:], holder: uuid.New(), requestHash: requestHash[:]}
	if first, err := s.acquire(ctx, c, caller.Tenant); first != nil || err != nil {
		return first, err
	}
	answer := s.hold(ctx, c, serve)

	// The caller has its answer, so a failure here only leaves the claim to expire.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimLifetime)
	defer cancel()
	if answer.Status >= http.StatusInternalServerError || answer.Status == http.StatusTooManyRequests {
		_ = s.queries.ReleaseClaim(ctx, c.id, c.holder)
	} else {
		_ = c.settle(ctx, s.queries, answer)
	}
	return nil, nil
}

// acquire returns once c holds the key, or with the answer of the request that did.
func (s *Store) acquire(ctx context.Context, c *claim, tenant string) (*Answer, error) {
	for poll := maxPoll / 16; ; poll = min(2*poll, maxPoll) {
		claimed, err := s.queries.ClaimAnswer(ctx, query.ClaimAnswerParams{ID: c.id, Tenant: tenant, Holder: c.holder, Lifetime: claimLifetime})
		if err != nil || claimed > 0 {
			return nil, err
		}
		sealed, err := s.queries.GetAnswer(ctx, c.id)
		if sealed != nil {
			return c.open(sealed)
		}
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return nil, err
		}
		if err := health.Sleep(ctx, poll); err != nil {
			return nil, err
		}
	}
}

// hold renews the claim while serve runs.
func (s *Store) hold(ctx context.Context, c *claim, serve func(context.Context) Answer) Answer {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	renewing.Go(func() {
		for health.Sleep(ctx, claimLifetime/4) == nil {
			// If the claim is lost, Record refuses the change.
			_, _ = s.queries.UpdateClaim(ctx, query.UpdateClaimParams{ID: c.id, Holder: c.holder, Lifetime: claimLifetime})
		}
	})
	return serve(context.WithValue(ctx, claimKey{}, c))
}

// Record keeps a request's answer, in the transaction of its change. It does nothing if the request has no key.
// Call it last: a tenant's erasure locks these rows after all others.
func Record(ctx context.Context, tx pgx.Tx, status int, answer any) error {
	c, ok := ctx.Value(claimKey{}).(*claim)
	if !ok {
		return nil
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	return c.settle(ctx, query.New(tx), Answer{Status: status, Body: append(body, '\n')})
}

func (c *claim) settle(ctx context.Context, q *query.Queries, answer Answer) error {
	plain, err := json.Marshal(record{Answer: answer, RequestHash: c.requestHash})
	if err != nil {
		return err
	}
	settled, err := q.UpdateClaim(ctx, query.UpdateClaimParams{
		ID: c.id, Holder: c.holder, SealedAnswer: c.keyring.Seal(plain, c.id), Lifetime: answerLifetime,
	})
	if err == nil && settled == 0 {
		return problem.Unavailable("a repeat of this request has taken over; send it again for the answer")
	}
	return err
}

func (c *claim) open(sealed []byte) (*Answer, error) {
	plain, err := c.keyring.Open(sealed, c.id)
	if err != nil {
		return nil, fmt.Errorf("open the first answer: %w", err)
	}
	var first record
	if err := json.Unmarshal(plain, &first); err != nil {
		return nil, fmt.Errorf("read the first answer: %w", err)
	}
	if !bytes.Equal(first.RequestHash, c.requestHash) {
		return nil, problem.New(http.StatusUnprocessableEntity, "idempotency_key_reused", "was used for a different request").At(Header)
	}
	return &first.Answer, nil
}

// Expire deletes the answers that are past their day.
func (s *Store) Expire(ctx context.Context) error { return s.queries.ExpireAnswers(ctx) }

// Reseal seals all answers with the current key.
func (s *Store) Reseal(ctx context.Context) error {
	for {
		rows, err := s.queries.AnswersSealedOtherwise(ctx, s.keyring.CurrentID(), resealRows)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			plain, err := s.keyring.Open(row.SealedAnswer, row.ID)
			if err != nil {
				return fmt.Errorf("open a stored answer: %w", err)
			}
			if err := s.queries.ResealAnswer(ctx, s.keyring.Seal(plain, row.ID), row.ID, row.SealedAnswer); err != nil {
				return err
			}
		}
	}
}
