package client

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
	"github.com/hookline-dev/hookline/services/hookline/internal/terminal"
)

// completeArgument offers what fits the argument's name in the usage line.
func (s *session) completeArgument(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(names) && !strings.Contains(cmd.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch strings.Trim(names[min(len(args), len(names)-1)], "[.]") {
	case "TENANT":
		return s.askServer(cmd, s.tenantIDs)
	case "WEBHOOK_ID":
		return s.askServer(cmd, s.webhookIDs)
	case "FIELD=VALUE":
		return strings.Fields(cmd.Annotations[fieldsAnnotation]), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	case "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	default:
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (s *session) completeTenantFlag(cmd *cobra.Command) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("tenant",
		func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			s.tenant = ""
			return s.askServer(cmd, s.tenantIDs)
		}))
}

// askServer offers nothing if the server cannot be asked, since a shell has no place for an error.
func (s *session) askServer(cmd *cobra.Command, ask func(context.Context) []string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	cmd.SetContext(ctx)
	if setting.Resolve(cmd.Flags(), os.Getenv) != nil || s.connect(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return ask(ctx), cobra.ShellCompDirectiveNoFileComp
}

func (s *session) tenantIDs(ctx context.Context) (ids []cobra.Completion) {
	list, _ := read[api.TenantList](s.api.ListTenants(ctx, &api.ListTenantsParams{Limit: new(maxPageSize)}))
	for _, tenant := range list.value.Data {
		ids = append(ids, terminal.Line(tenant.ID))
	}
	return ids
}

func (s *session) webhookIDs(ctx context.Context) (ids []cobra.Completion) {
	list, _ := read[api.WebhookList](s.api.ListWebhooks(ctx, &api.ListWebhooksParams{Limit: new(maxPageSize)}))
	for _, webhook := range list.value.Data {
		ids = append(ids, cobra.CompletionWithDesc(terminal.Line(webhook.ID), terminal.Line(webhook.URL)))
	}
	return ids
}
