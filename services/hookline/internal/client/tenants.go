package client

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

func tenantsCommand() *cobra.Command {
	s := &session{}
	list := listing[api.Tenant]{
		columns: "ID NAME CREATED",
		row:     func(t api.Tenant) []any { return []any{t.ID, t.Name, t.CreatedAt} },
		fetch: func(ctx context.Context, limit *int, cursor *string) (*http.Response, error) {
			return s.api.ListTenants(ctx, &api.ListTenantsParams{Limit: limit, Cursor: cursor})
		},
	}
	var sure bool
	erase := s.command("delete TENANT", "Erase a tenant with its webhooks, keys and history", func(ctx context.Context, args []string) error {
		if !sure {
			return exit.Errorf(exit.Invalid, "this erases the webhooks, keys and history of %q for good: add --yes", args[0])
		}
		return s.confirm("Erased tenant %v.", args[0])(s.api.DeleteTenant(ctx, args[0]))
	})
	erase.Flags().BoolVar(&sure, "yes", false, "confirm that nothing is to be kept")

	return group("tenants", "Manage the platform's customers",
		list.command(s, s.command, "list", "List tenants"),
		s.command("create TENANT [NAME]", "Create a tenant", func(ctx context.Context, args []string) error {
			return s.show(s.api.CreateTenant(ctx, api.NewTenant{ID: args[0], Name: optionalArgument(args, 1)}))
		}),
		s.command("put TENANT [NAME]", "Create or rename a tenant", func(ctx context.Context, args []string) error {
			return s.show(s.api.PutTenant(ctx, args[0], api.TenantUpsert{Name: optionalArgument(args, 1)}))
		}),
		s.command("get TENANT", "Show a tenant", func(ctx context.Context, args []string) error {
			return s.show(s.api.GetTenant(ctx, args[0]))
		}),
		erase,
	)
}

func optionalArgument(args []string, index int) *string {
	if index < len(args) {
		return &args[index]
	}
	return nil
}
