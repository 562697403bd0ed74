package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

const probeTimeout = 3 * time.Second

func probeCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use: "probe", Short: "Print a service's /readyz, and fail unless it is ready", Args: cobra.NoArgs,
		Long: "Print a service's /readyz, and fail unless it is ready. This is the health check of an image that has no curl.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, _, err := net.SplitHostPort(address); err != nil {
				return exit.Errorf(exit.Invalid, "--ops-listen: %w", err)
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, "http://"+address+"/readyz", http.NoBody)
			if err != nil {
				return exit.Errorf(exit.Invalid, "--ops-listen: %w", err)
			}
			// Unlike the default transport, this one takes no proxy from the environment.
			response, err := (&http.Client{Timeout: probeTimeout, Transport: &http.Transport{}}).Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if _, err := io.Copy(cmd.OutOrStdout(), response.Body); err != nil {
				return err
			}
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("not ready: %s", response.Status)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "ops-listen", ":8081", "the service's --ops-listen `address`")
	return cmd
}
