package serve

import (
	"context"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
	"github.com/hookline-dev/hookline/services/relay"
)

func relayCommand(s *settings) *cobra.Command {
	cfg := relay.Config{PollInterval: relay.DefaultPollInterval}
	cmd := &cobra.Command{
		Use: "relay", Short: "Publish the rows of a producer's outbox table", Args: cobra.NoArgs,
		Long: "Publish the rows of a producer's outbox table, and delete them.\n\n" +
			"It runs with the producer's database and NATS user, in any number of replicas. `hookline relay schema` prints the table.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			p := s.newProcess("relay", cmd.ErrOrStderr())
			return p.report(p.runService(cmd.Context(), func(context.Context, *process) (runner, error) {
				cfg.Log, cfg.Monitor = p.watch("relay")
				cfg.Bus = s.bus
				return func(ctx context.Context) error { return relay.Run(ctx, cfg) }, required("database-url", cfg.DatabaseURL)
			}))
		},
	}
	flags := cmd.Flags()
	s.logFlags(flags, slog.LevelInfo, "json")
	s.opsFlags(flags, ":8084")
	s.connectionFlags(flags)
	s.databaseFlag(flags, &cfg.DatabaseURL)
	setting.Duration(flags, &cfg.PollInterval, "poll-interval", "the wait after finding the outbox empty")
	cmd.AddCommand(&cobra.Command{
		Use: "schema", Short: "Print the SQL that creates the outbox table", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), relay.Schema)
			return err
		},
	})
	return cmd
}
