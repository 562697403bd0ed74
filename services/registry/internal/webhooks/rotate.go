package webhooks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/feed"
	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

const defaultOverlap = day

// Rotate replaces a webhook's secret or certificate. It makes no URL check, since
// the receiver may learn of the new one afterwards.
func (s *Service) Rotate(ctx context.Context, caller access.Caller, id string, r api.Rotation) (shown api.Webhook, err error) {
	if err := caller.MayWrite(); err != nil {
		return shown, err
	}
	err = s.change(ctx, caller, id, func(ctx context.Context, tx pgx.Tx, w *query.Webhook) error {
		d, err := s.open(*w)
		if err != nil {
			return err
		}
		if err := d.rotate(r); err != nil {
			return err
		}
		if err := s.seal(d); err != nil {
			return err
		}
		*w, shown = d.Webhook, d.show()
		if err := record(ctx, tx, caller, "webhook.rotated", w, string(w.Auth.Type)); err != nil {
			return err
		}
		return idempotency.Record(ctx, tx, http.StatusOK, shown)
	})
	return shown, UnlessRotated(err)
}

// UnlessRotated returns the error of publishing a rotation, unless it is in force all the same. It changes
// no rule, so it need not wait for fan-out, and the caller must learn of a secret that signs already.
func UnlessRotated(err error) error {
	if errors.Is(err, feed.ErrRulesWait) {
		return nil
	}
	return err
}

func (d *draft) rotate(r api.Rotation) error {
	takes := func(applicable ...string) error {
		return checkApplies("", d.Auth.Type, applicable, field{"secret", r.Secret != nil}, field{"overlap", r.Overlap != nil},
			field{"certificate", r.Certificate != nil}, field{"privateKey", r.PrivateKey != nil})
	}
	switch d.Auth.Type {
	case api.AuthTypeStandardWebhooks:
		return cmp.Or(takes("secret", "overlap"), d.rotateSigningKey(r))
	case api.AuthTypeHmac:
		return cmp.Or(takes("secret"), d.setBodyKey("", r.Secret))
	case api.AuthTypeMtls:
		return cmp.Or(takes("certificate", "privateKey"), d.rotateCertificate(r))
	default:
		return problem.Invalid("auth.type", "%s has nothing to rotate; to change the clientSecret, update the webhook's auth", d.Auth.Type)
	}
}

func (d *draft) rotateSigningKey(r api.Rotation) error {
	former := d.credentials.GetStandardWebhooks()
	if err := checkRange("overlap", r.Overlap, 0, maxPeriod); err != nil {
		return err
	}
	if err := d.setSigningKey("", r.Secret, signing.Algorithm(api.Value(d.Auth.Algorithm, ""))); err != nil {
		return err
	}
	current := d.credentials.GetStandardWebhooks()
	switch overlap := time.Duration(api.Value(r.Overlap, defaultOverlap)); {
	case overlap == 0:
	case current.GetSecret() == former.GetSecret():
		// A request that is sent twice must not push out the secret that the receiver still has.
		current.PreviousSecret, current.PreviousExpiresAt = former.GetPreviousSecret(), former.GetPreviousExpiresAt()
	default:
		current.PreviousSecret, current.PreviousExpiresAt = former.GetSecret(), timestamppb.New(d.UpdatedAt.Add(overlap))
	}
	return nil
}

func (d *draft) rotateCertificate(r api.Rotation) error {
	former := d.credentials.GetMtls()
	if err := d.setCertificate("", r.Certificate, r.PrivateKey); err != nil {
		return err
	}
	mtls := d.credentials.GetMtls()
	next, err := describe(d.credentials)
	if err != nil {
		return err
	}
	mtls.Previous, mtls.PreviousIsPlatform = former.GetCurrent(), former.GetCurrent() == nil
	if d.Auth.Certificate != nil && d.Auth.Certificate.Fingerprint == next.Certificate.Fingerprint {
		mtls.Previous, mtls.PreviousIsPlatform = former.GetPrevious(), former.GetPreviousIsPlatform()
	}
	return nil
}
