package keys

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

const (
	// validFor is how long a key works after it was last seen in the database, even while that is down.
	validFor = 500 * time.Millisecond
	// adminKeyID stands for the configured key in the audit log.
	adminKeyID = "admin-key"
)

var errUnknown = problem.New(http.StatusUnauthorized, "unauthorized", "the key is unknown or revoked").At("Authorization")

type holder struct {
	caller access.Caller
	// limiter is nil for the platform's keys.
	limiter *Limiter
}

// Authenticate returns who holds a key, and counts one request against its limit.
func (s *Service) Authenticate(ctx context.Context, key string) (access.Caller, error) {
	sum := hash(key)
	if subtle.ConstantTimeCompare(sum, s.adminHash) == 1 {
		return access.Caller{Role: api.RoleAdmin, KeyID: adminKeyID}, nil
	}
	if !strings.HasPrefix(key, prefix) {
		return access.Caller{}, errUnknown
	}
	h, err := s.holders.Get(ctx, string(sum))
	if err == nil && h.limiter != nil {
		err = h.limiter.Admit()
	}
	if err != nil {
		return access.Caller{}, err
	}
	return h.caller, nil
}

func (s *Service) find(ctx context.Context, sum string, last *holder) (holder, error) {
	row, err := query.New(s.pool).FindKey(ctx, []byte(sum))
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return holder{}, errUnknown
	case err != nil:
		return holder{}, err
	case last != nil: // A key never changes, and its limiter must last.
		return *last, nil
	}
	h := holder{caller: access.Caller{Role: api.Role(row.Role), KeyID: row.ID.String()}}
	if row.Tenant != nil {
		h.caller.Tenant, h.caller.TestMode, h.caller.ReadOnly = *row.Tenant, row.TestMode, s.cfg.TenantsReadOnly
		h.limiter = s.cfg.NewLimiter()
	}
	return h, nil
}

// hash needs neither salt nor slowness, since stored keys are random.
func hash(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:]
}
