// Package serve holds the commands that run the services, and turns their flags into each service's Config.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/dispatcher"
	"github.com/hookline-dev/hookline/services/fanout"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
	"github.com/hookline-dev/hookline/services/hookline/internal/terminal"
	"github.com/hookline-dev/hookline/services/registry"
)

// Commands returns the commands that run on a server.
func Commands(version string) []*cobra.Command {
	var commands []*cobra.Command
	for _, command := range []func(*settings) *cobra.Command{
		devCommand, registryCommand, fanoutCommand, dispatcherCommand, relayCommand, resealCommand,
	} {
		commands = append(commands, command(&settings{version: version}))
	}
	return commands
}

// serviceCommand returns a command that runs the one service that prepare returns.
func (s *settings) serviceCommand(name, short, opsAddress string, prepare func(context.Context, *process) (runner, error)) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := s.newProcess(name, cmd.ErrOrStderr())
			return p.report(p.runService(cmd.Context(), prepare))
		},
	}
	s.logFlags(cmd.Flags(), slog.LevelInfo, "json")
	s.opsFlags(cmd.Flags(), opsAddress)
	s.natsFlags(cmd.Flags())
	s.streamFlags(cmd.Flags())
	return cmd
}

func registryCommand(s *settings) *cobra.Command {
	cmd := s.serviceCommand("registry", "Serve the API, and write history to PostgreSQL", ":8081",
		func(ctx context.Context, p *process) (runner, error) {
			err := errors.Join(required("database-url", s.registry.DatabaseURL), required("admin-key", s.registry.AdminKey), s.parseShared())
			if err != nil {
				return nil, err
			}
			listener, err := listen(ctx, "listen", s.listen)
			if err != nil {
				return nil, err
			}
			p.log.Info("listening", "address", listener.Addr().String())
			return p.registry(listener), nil
		})
	flags := cmd.Flags()
	s.registryFlags(flags, ":8080")
	s.databaseFlag(flags, &s.registry.DatabaseURL)
	s.keyringFlag(flags)
	s.egressFlag(flags)
	s.tenantsFlag(flags)
	return cmd
}

func fanoutCommand(s *settings) *cobra.Command {
	cmd := s.serviceCommand("fanout", "Match events to webhooks", ":8082",
		func(_ context.Context, p *process) (runner, error) { return p.fanout(), nil })
	s.fanoutFlags(cmd.Flags())
	s.tenantsFlag(cmd.Flags())
	return cmd
}

func dispatcherCommand(s *settings) *cobra.Command {
	cmd := s.serviceCommand("dispatcher", "Send deliveries, and retry them", ":8083",
		func(_ context.Context, p *process) (runner, error) {
			err := s.parseShared()
			return p.dispatcher(), err
		})
	flags := cmd.Flags()
	s.dispatcherFlags(flags)
	s.keyringFlag(flags)
	s.egressFlag(flags)
	flags.Lookup("retry-speedup").Hidden = true
	return cmd
}

func resealCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use: "reseal", Short: "Seal every webhook's secrets with the first encryption key", Args: cobra.NoArgs,
		Long: "Seal every webhook's secrets with the first encryption key, while deliveries go on.\n\n" +
			"All registries and dispatchers must have the same --encryption-keys by then. It is safe to run again.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(required("database-url", s.registry.DatabaseURL), s.parseShared(), checkNATSURL(s.bus.URL)); err != nil {
				return err
			}
			p, notes, resealed := s.newProcess("reseal", cmd.ErrOrStderr()), terminal.NewPrinter(cmd.ErrOrStderr()), 0
			cfg := s.registry
			cfg.Bus = s.bus
			cfg.Log, cfg.Monitor = p.watch("reseal")
			err := registry.Reseal(cmd.Context(), cfg, func(done, total int) {
				resealed = done
				notes.Progress("Resealed %v of %v", done, total)
			})
			notes.EndProgress()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Resealed %d webhooks.\n", resealed)
			return err
		},
	}
	s.logFlags(cmd.Flags(), slog.LevelWarn, "text")
	s.natsFlags(cmd.Flags())
	s.databaseFlag(cmd.Flags(), &s.registry.DatabaseURL)
	s.keyringFlag(cmd.Flags())
	return cmd
}

func required(flag, value string) error {
	if value == "" {
		return setting.Missing(flag)
	}
	return nil
}

// parseShared reads the settings that registry and dispatcher have in common into both.
func (s *settings) parseShared() error {
	if s.encryptionKeys == "" {
		return fmt.Errorf("%w (`openssl rand -base64 32` makes a key)", setting.Missing("encryption-keys"))
	}
	keyring, err := seal.Parse(s.encryptionKeys)
	if err != nil {
		return fmt.Errorf("--encryption-keys: %w", err)
	}
	networks, err := egress.ParseNetworks(s.allowNetworks)
	if err != nil {
		return fmt.Errorf("--allow-networks: %w", err)
	}
	s.registry.Keyring, s.dispatcher.Keyring = keyring, keyring
	s.registry.Egress.Networks, s.dispatcher.Egress.Networks = networks, networks
	return nil
}

// checkNATSURL comes before the client's own check, whose error would quote a password.
func checkNATSURL(list string) error {
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if _, err := url.Parse(server); err != nil {
			return errors.New("--nats-url is not a list of URLs such as nats://user:password@host:4222; percent-encode a password's symbols")
		}
	}
	return nil
}

func (p *process) registry(listener net.Listener) runner {
	cfg := p.settings.registry
	cfg.Log, cfg.Monitor = p.watch("registry")
	cfg.Bus, cfg.AutoCreateTenants, cfg.Listener = p.settings.bus, p.settings.autoCreateTenants, listener
	return func(ctx context.Context) error { return registry.Run(ctx, cfg) }
}

func (p *process) fanout() runner {
	cfg := p.settings.fanout
	cfg.Log, cfg.Monitor = p.watch("fanout")
	cfg.Bus, cfg.AutoCreateTenants = p.settings.bus, p.settings.autoCreateTenants
	return func(ctx context.Context) error { return fanout.Run(ctx, cfg) }
}

func (p *process) dispatcher() runner {
	cfg := p.settings.dispatcher
	cfg.Log, cfg.Monitor = p.watch("dispatcher")
	cfg.Bus, cfg.UserAgent = p.settings.bus, cmp.Or(cfg.UserAgent, "Hookline/"+p.settings.version)
	return func(ctx context.Context) error { return dispatcher.Run(ctx, cfg) }
}
