package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/pgcluster"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/hookline/internal/broker"
	"github.com/hookline-dev/hookline/services/hookline/internal/devdata"
)

// devReplica is the same at every start. The lock on the data proves the last one dead, so its leases pass on at once.
const devReplica = "dev"

// dev is the whole system in one process.
type dev struct {
	*settings

	dataPath, natsListen string
	out                  io.Writer
}

func devCommand(s *settings) *cobra.Command {
	d := &dev{settings: s}
	cmd := &cobra.Command{
		Use: "dev", Short: "Run everything on this machine, with NATS and PostgreSQL", Args: cobra.NoArgs,
		Long: "Run the three services, a NATS server and a private PostgreSQL cluster, on loopback only.\n\n" +
			"The admin key and the encryption key are generated unless given, and kept with the data.\n" +
			"Webhooks may point at this machine, also over plain HTTP.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			d.out = cmd.OutOrStdout()
			err := d.run(cmd.Context(), s.newProcess("dev", cmd.ErrOrStderr()))
			if errors.Is(err, context.Canceled) {
				return nil
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&d.dataPath, "data", "", "`directory` for all data (default hookline/dev in $XDG_STATE_HOME or ~/.local/state)")
	flags.StringVar(&d.natsListen, "nats-listen", "127.0.0.1:4222", "`address` of the NATS server, which needs no credentials")
	s.logFlags(flags, slog.LevelWarn, "text")
	s.opsFlags(flags, "127.0.0.1:8081")
	s.registryFlags(flags, "127.0.0.1:8080")
	s.fanoutFlags(flags)
	s.dispatcherFlags(flags)
	s.streamFlags(flags)
	s.keyringFlag(flags)
	s.egressFlag(flags)
	s.tenantsFlag(flags)
	return cmd
}

func (d *dev) run(ctx context.Context, p *process) (err error) {
	defaultPath, err := devdata.DefaultPath()
	if err != nil && d.dataPath == "" {
		return fmt.Errorf("give --data: %w", err)
	}
	data, err := devdata.Open(ctx, cmp.Or(d.dataPath, defaultPath))
	if err != nil {
		return err
	}
	defer data.Close()
	welcome := banner{Data: data.Path, Findable: data.Path == defaultPath, KeyGiven: d.registry.AdminKey != ""}
	if err := d.configure(data); err != nil {
		return err
	}

	api, err := listenOnLoopback(ctx, "listen", d.listen)
	if err != nil {
		return err
	}
	defer api.Close()
	ops, err := listenOnLoopback(ctx, "ops-listen", d.opsListen)
	if err != nil {
		return err
	}
	defer ops.Close()
	nats, err := d.startBroker(ctx, data, p)
	if err != nil {
		return err
	}
	defer nats.Stop()
	postgres, err := pgcluster.Start(ctx, pgcluster.Config{Dir: filepath.Join(data.Path, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, postgres.Stop()) }()
	d.bus.URL, d.registry.DatabaseURL = nats.URL(), postgres.URL("postgres")

	welcome.API, welcome.Ops, welcome.NATS = "http://"+api.Addr().String(), "http://"+ops.Addr().String(), nats.URL()
	welcome.Console, welcome.AdminKey = welcome.API+d.registry.Pages.ConsolePath(), d.registry.AdminKey
	registry, fanout, dispatcher := p.registry(api), p.fanout(), p.dispatcher()
	return p.observe(ctx, ops, together(
		registry,
		// The others could start at once, but would log that they wait.
		after(fanout, p.monitors["registry"]),
		after(dispatcher, p.monitors["registry"]),
		after(func(context.Context) error {
			return cmp.Or(data.Announce(devdata.Contact{URL: welcome.API, AdminKey: welcome.AdminKey}), welcome.print(d.out))
		}, slices.Collect(maps.Values(p.monitors))...),
		watchPostgres(postgres),
	))
}

// configure fills in what sets dev apart from the services on their own.
func (d *dev) configure(data *devdata.Dir) (err error) {
	if d.registry.AdminKey == "" {
		if d.registry.AdminKey, err = data.Secret("admin-key", func() string { return "hl_admin_" + rand.Text() }); err != nil {
			return err
		}
	}
	if d.encryptionKeys == "" {
		if d.encryptionKeys, err = data.Secret("encryption-keys", seal.GenerateKey); err != nil {
			return err
		}
	}
	d.registry.Pages.ConsoleTicket = rand.Text()
	d.registry.Replica, d.fanout.Replica, d.dispatcher.Replica = devReplica, devReplica, devReplica
	d.registry.Egress.DevLoopback, d.dispatcher.Egress.DevLoopback = true, true
	return d.parseShared()
}

func (d *dev) startBroker(ctx context.Context, data *devdata.Dir, p *process) (*broker.Broker, error) {
	address, err := loopback("nats-listen", d.natsListen)
	if err != nil {
		return nil, err
	}
	// The server binds its address itself, and its error would not say which flag to change.
	probe, err := listen(ctx, "nats-listen", address.String())
	if err != nil {
		return nil, err
	}
	if err := probe.Close(); err != nil {
		return nil, err
	}
	return broker.Start(address, filepath.Join(data.Path, "nats"), p.root.With("service", "nats"))
}

func listenOnLoopback(ctx context.Context, flag, text string) (net.Listener, error) {
	address, err := loopback(flag, text)
	if err != nil {
		return nil, err
	}
	return listen(ctx, flag, address.String())
}

// loopback reads ":8080" as 127.0.0.1:8080, and refuses an address that other machines could reach.
func loopback(flag, text string) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--%s: %w", flag, err)
	case address.IP == nil:
		address.IP = net.IPv4(127, 0, 0, 1)
	case !address.IP.IsLoopback():
		return nil, fmt.Errorf("--%s: dev listens only on loopback, not on %s", flag, address.IP)
	}
	return address, nil
}

// together runs all at once. The first to fail stops the others.
func together(runners ...runner) runner {
	return func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, run := range runners {
			group.Go(func() error { return run(ctx) })
		}
		return group.Wait()
	}
}

// after holds run back until the monitors' services are ready.
func after(run runner, monitors ...*health.Monitor) runner {
	return func(ctx context.Context) error {
		for _, monitor := range monitors {
			for len(monitor.Problems()) > 0 {
				if err := health.Sleep(ctx, 5*time.Millisecond); err != nil {
					return err
				}
			}
		}
		return run(ctx)
	}
}

// watchPostgres fails if the server ends by itself.
func watchPostgres(postgres *pgcluster.Cluster) runner {
	return func(ctx context.Context) error {
		select {
		case <-postgres.Process().Done():
			return postgres.Wait()
		case <-ctx.Done():
			return nil
		}
	}
}
