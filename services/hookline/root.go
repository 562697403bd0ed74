package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hookline-dev/hookline/services/hookline/internal/client"
	"github.com/hookline-dev/hookline/services/hookline/internal/serve"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

// release is set by the linker: -ldflags "-X main.release=v1.2.3".
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(release, info.Main.Version, "dev")
	}
	return cmp.Or(release, "dev")
}

type root struct {
	*cobra.Command

	// accepted says that the command line and the variables were read, so that an error is not one of usage.
	accepted bool
}

func newRoot() *root {
	cobra.EnableCommandSorting = false
	r := &root{Command: &cobra.Command{
		Use: "hookline", Version: version(), SilenceErrors: true, SilenceUsage: true,
		Long: "Hookline delivers a platform's events to its customers' webhooks.\n\n" +
			"Every flag is also a variable: --nats-url is HOOKLINE_NATS_URL. Start with `hookline dev`.",
	}}
	r.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(setting.Resolve(cmd.Flags(), os.Getenv), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		r.accepted = err == nil
		return err
	}
	servers := serve.Commands(version())
	r.addGroup("Servers:", servers)
	r.addGroup("Client:", client.Commands())
	r.AddCommand(probeCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "hookline %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}, &cobra.Command{
		Use: "settings-page", Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return setting.WritePage(cmd.OutOrStdout(), servers) },
	})
	completeChoices(r.Command)
	return r
}

func (r *root) addGroup(title string, commands []*cobra.Command) {
	r.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		r.AddCommand(cmd)
	}
}

func completeChoices(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if choices := setting.Choices(flag); choices != nil {
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
		}
	})
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}
