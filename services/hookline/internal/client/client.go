// Package client holds the commands that talk to the API.
package client

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/services/hookline/internal/devdata"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
	"github.com/hookline-dev/hookline/services/hookline/internal/terminal"
)

const (
	defaultServer = "http://127.0.0.1:8080"
	// demoTenant is where listen and publish meet when neither is told a tenant.
	demoTenant = "demo"
	// requestTimeout allows for a test send or URL check that runs to the longest timeout, twice.
	requestTimeout = 90 * time.Second
	pollInterval   = 200 * time.Millisecond
	jsonType       = "application/json"
)

// Commands returns the client's commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		listenCommand(), publishCommand(), publishBatchCommand(), statusCommand(), traceCommand(), tailCommand(),
		webhooksCommand(), eventsCommand(), deliveriesCommand(), deadLettersCommand(), replaysCommand(),
		eventTypesCommand(), tenantsCommand(), keysCommand(), auditLogCommand(),
	}
}

// session is one command's settings, connection and streams.
type session struct {
	server, key string
	json        bool
	// detach leaves a replay to run without waiting for it.
	detach bool
	// tenant and mode are sent as headers when both are set.
	tenant string
	mode   api.Mode

	api *api.Client
	in  io.Reader
	// out gets results, and notes gets what a script would not want among them.
	out, notes *terminal.Printer
}

// action is the work of a command.
type action func(ctx context.Context, args []string) error

// command returns a command that connects and then runs do. Its arguments are counted from use.
func (s *session) command(use, short string, do action) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: argumentsOf(use), ValidArgsFunction: s.completeArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.connect(cmd); err != nil {
				return err
			}
			return cmp.Or(do(cmd.Context(), args), s.out.Err())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.server, "server", "", "`URL` of the API (default: your running dev, or else "+defaultServer+")")
	setting.Secret(flags, &s.key, "key", "", "API key (default: the admin key of your running dev)")
	flags.BoolVar(&s.json, "json", false, "print the API's JSON, for scripts")
	return cmd
}

// tenantCommand is like command, for a route that acts for a tenant.
func (s *session) tenantCommand(use, short string, do action) *cobra.Command {
	cmd := s.command(use, short, func(ctx context.Context, args []string) error {
		if s.tenant != "" && s.mode == "" {
			return exit.Errorf(exit.Invalid, "--tenant needs --mode live or --mode test")
		}
		if s.tenant == "" && s.mode != "" {
			return exit.Errorf(exit.Invalid, "--mode needs --tenant")
		}
		return do(ctx, args)
	})
	cmd.Flags().StringVar(&s.tenant, "tenant", s.tenant, "the tenant to act for; a tenant's own key needs none")
	setting.Choice(cmd.Flags(), &s.mode, "mode", "the tenant's mode", api.ModeLive, api.ModeTest)
	s.completeTenantFlag(cmd)
	return cmd
}

func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Aliases: []string{strings.TrimSuffix(strings.Replace(use, "ies", "y", 1), "s")},
		// Without a function to run, cobra would answer an unknown subcommand with help and success.
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// argumentsOf reads a usage line, in which [X] is optional and X... may repeat.
func argumentsOf(use string) cobra.PositionalArgs {
	names := strings.Fields(use)[1:]
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return exit.Errorf(exit.Invalid, "%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		if len(args) > len(names) && !strings.Contains(use, "...") {
			return exit.Errorf(exit.Invalid, "unexpected argument %q", args[len(names)])
		}
		for i, arg := range args[:min(len(args), len(names))] {
			// In a path, these would name another route.
			if strings.Trim(arg, ".") == "" {
				return exit.Errorf(exit.Invalid, "%s cannot be %q", strings.Trim(names[i], "[.]"), arg)
			}
		}
		return nil
	}
}

func (s *session) connect(cmd *cobra.Command) error {
	s.in, s.out, s.notes = cmd.InOrStdin(), terminal.NewPrinter(cmd.OutOrStdout()), terminal.NewPrinter(cmd.ErrOrStderr())
	s.server = strings.TrimSuffix(s.server, "/")
	if s.server == "" || s.key == "" {
		// The dev's key goes to the dev's own address and to no other.
		dev, found := devdata.Find(cmd.Context())
		if found && (s.server == "" || strings.Replace(s.server, "//localhost:", "//127.0.0.1:", 1) == dev.URL) {
			s.server, s.key = dev.URL, cmp.Or(s.key, dev.AdminKey)
		}
	}
	if s.key == "" && s.server == "" {
		return exit.Errorf(exit.Unavailable, "no hookline dev of yours is running: start one, or give --server and --key")
	}
	if s.key == "" {
		return exit.Errorf(exit.Denied, "%w", setting.Missing("key"))
	}
	s.server = cmp.Or(s.server, defaultServer)
	if u, err := url.Parse(s.server); err != nil || u.Host == "" || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return exit.Errorf(exit.Invalid, "--server must be a URL without credentials, such as https://hookline.example.com")
	}
	var err error
	s.api, err = api.NewClient(s.server, api.WithRequestEditorFn(s.identify), api.WithHTTPClient(&http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	return err
}

func (s *session) identify(_ context.Context, request *http.Request) error {
	request.Header.Set("Authorization", "Bearer "+s.key)
	if s.tenant != "" && s.mode != "" {
		request.Header.Set("Hookline-Tenant", s.tenant)
		request.Header.Set("Hookline-Mode", string(s.mode))
	}
	return nil
}

func (s *session) hasTenantKey() bool {
	return strings.HasPrefix(s.key, "hl_live_") || strings.HasPrefix(s.key, "hl_test_")
}

// actFor makes the session act for the owner of what it has just read, so that an id is all that an operator needs.
func (s *session) actFor(tenant string, testMode bool) {
	if !s.hasTenantKey() {
		s.tenant, s.mode = tenant, api.Mode(event.Mode(testMode))
	}
}

// header sets a request's header, unless value is empty.
func header(name, value string) api.RequestEditorFn {
	return func(_ context.Context, request *http.Request) error {
		if value != "" {
			request.Header.Set(name, value)
		}
		return nil
	}
}
