package client

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func keysCommand() *cobra.Command {
	s := &session{}
	var tenant *string
	list := listing[api.Key]{
		columns: "ID ROLE MODE NAME CREATED",
		row:     func(k api.Key) []any { return []any{k.ID, k.Role, k.Mode, k.Name, k.CreatedAt} },
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			if tenant != nil {
				return s.api.ListTenantKeys(ctx, *tenant, &api.ListTenantKeysParams{Limit: limit, Cursor: cursor})
			}
			return s.api.ListKeys(ctx, &api.ListKeysParams{Limit: limit, Cursor: cursor})
		},
	}
	var role *api.Role
	var mode *api.Mode
	create := s.command("create [NAME]", "Create a key, which is shown only this once", func(ctx context.Context, args []string) error {
		switch name := optionalArgument(args, 0); {
		case role != nil:
			return s.show(s.api.CreateKey(ctx, api.NewKey{Role: *role, Name: name}))
		case tenant != nil && mode != nil:
			return s.show(s.api.CreateTenantKey(ctx, *tenant, api.NewTenantKey{Mode: *mode, Name: name}))
		default:
			return exit.Errorf(exit.Invalid, "give --role for a key of the platform, or --tenant and --mode for a tenant's")
		}
	})
	choiceFlag(create, &role, "role", "the role of a key of the platform", api.RoleAdmin, api.RoleGateway, api.RoleViewer, api.RoleProducer)
	choiceFlag(create, &mode, "mode", "the mode of a tenant's key", api.ModeLive, api.ModeTest)

	keys := group("keys", "Manage the platform's keys, or with --tenant a tenant's",
		list.command(s, s.command, "list", "List keys"),
		create,
		s.command("get KEY_ID", "Show a key, without the key itself", func(ctx context.Context, args []string) error {
			if tenant != nil {
				return s.show(s.api.GetTenantKey(ctx, *tenant, args[0]))
			}
			return s.show(s.api.GetKey(ctx, args[0]))
		}),
		s.command("revoke KEY_ID", "Revoke a key", func(ctx context.Context, args []string) error {
			confirm := s.confirm("Revoked key %v.", args[0])
			if tenant != nil {
				return confirm(s.api.RevokeTenantKey(ctx, *tenant, args[0]))
			}
			return confirm(s.api.RevokeKey(ctx, args[0]))
		}),
	)
	for _, cmd := range keys.Commands() {
		s.tenantFilterFlag(cmd, &tenant)
	}
	// A platform key must never be handed out in the belief that it is confined to one tenant.
	create.MarkFlagsMutuallyExclusive("role", "tenant")
	create.MarkFlagsMutuallyExclusive("role", "mode")
	return keys
}
