// Package audit records who changed what.
package audit

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/registry/internal/access"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
	"github.com/hookline-dev/hookline/services/registry/internal/paging"
)

// Entry is one change.
type Entry struct {
	// Action is a noun and a past participle, such as "webhook.updated".
	Action string
	// Target is the id of what changed.
	Target string
	// Tenant is empty if the change concerns no one tenant.
	Tenant string
	// Detail never holds a secret.
	Detail string
}

// Record adds an entry in the transaction that makes the change.
func Record(ctx context.Context, tx query.DBTX, caller access.Caller, e Entry) error {
	err := query.New(tx).RecordAudit(ctx, query.RecordAuditParams{
		KeyID: caller.KeyID, Role: string(caller.Role), Actor: caller.Actor,
		Action: e.Action, Target: e.Target, Tenant: e.Tenant, Detail: e.Detail,
	})
	if err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// Expire deletes the entries that are older than retention.
func Expire(ctx context.Context, db query.DBTX, retention time.Duration) error {
	if err := query.New(db).ExpireAudit(ctx, retention); err != nil {
		return fmt.Errorf("expire the audit log: %w", err)
	}
	return nil
}

// List returns entries, newest first.
func List(ctx context.Context, db query.DBTX, caller access.Caller, params api.ListAuditLogParams) (api.AuditList, error) {
	if err := caller.MayInspect(); err != nil {
		return api.AuditList{}, err
	}
	page, err := paging.Parse(params.Limit, params.Cursor, paging.Newest[int64]())
	if err != nil {
		return api.AuditList{}, err
	}
	tenant, err := caller.Narrow(api.Value(params.Tenant, ""))
	if err != nil {
		return api.AuditList{}, err
	}
	rows, err := query.New(db).ListAudit(ctx, query.ListAuditParams{
		Tenant: tenant,
		Since:  api.Value(params.Since, time.Time{}), Until: api.Value(params.Until, paging.EndOfTime),
		BeforeAt: page.From.Time(), BeforeID: page.From.ID, RowLimit: page.Rows(),
	})
	if err != nil {
		return api.AuditList{}, fmt.Errorf("list the audit log: %w", err)
	}
	data, next := paging.Cut(page, rows, func(r query.AuditLog) paging.ByAge[int64] { return paging.Age(r.At, r.ID) }, show)
	return api.AuditList{Data: data, NextCursor: next}, nil
}

func show(r query.AuditLog) api.AuditEntry {
	return api.AuditEntry{
		ID: strconv.FormatInt(r.ID, 10), At: api.Time(r.At), KeyID: r.KeyID, Role: r.Role, Actor: api.Optional(r.Actor),
		Action: r.Action, Target: r.Target, Tenant: api.Optional(r.Tenant), Detail: api.Optional(r.Detail),
	}
}
