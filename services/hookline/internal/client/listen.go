package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

const removeTimeout = 5 * time.Second

// receiver is a local endpoint with a webhook of its own.
type receiver struct {
	*session

	address, url string
	status       int

	key  *signing.Key
	stop context.CancelFunc
	// printing keeps concurrent requests apart.
	printing sync.Mutex
}

func listenCommand() *cobra.Command {
	r := &receiver{session: &session{tenant: demoTenant, mode: api.ModeTest}}
	var cmd *cobra.Command
	cmd = r.tenantCommand("listen [TYPE...]", "Receive, verify and print deliveries", func(ctx context.Context, types []string) error {
		if r.hasTenantKey() && !cmd.Flags().Changed("tenant") {
			r.tenant = ""
		}
		return r.listen(ctx, types)
	})
	cmd.Long = "Receive, verify and print deliveries on this machine.\n\n" +
		"It registers a webhook for the types, or for all, creates the tenant if need be, and removes the webhook when it ends."
	cmd.Example = "  hookline listen\n  hookline listen --respond 503 'membership.*'"
	cmd.Flags().StringVar(&r.address, "address", "127.0.0.1:0", "where to listen; port 0 is any free one")
	cmd.Flags().StringVar(&r.url, "public-url", "", "the `URL` to register, such as a tunnel's to --address (default: --address itself)")
	cmd.Flags().IntVar(&r.status, "respond", http.StatusOK, "the `status` to answer with; 500 shows retries")
	return cmd
}

func (r *receiver) listen(ctx context.Context, types []string) error {
	if r.status < 200 || r.status > 599 {
		return exit.Errorf(exit.Invalid, "--respond must be from 200 to 599")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", r.address)
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	defer listener.Close()
	// A closed pipe must end the command in order, or its webhook would stay.
	signal.Ignore(syscall.SIGPIPE)
	webhook, err := r.register(ctx, cmp.Or(r.url, "http://"+listener.Addr().String()+"/"), types)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: r, ReadTimeout: requestTimeout}
	err = r.serve(ctx, server, listener, webhook)

	// The server stays up until the webhook is gone, so that no attempt fails in between.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	_, removal := read[any](r.api.DeleteWebhook(ctx, webhook.ID))
	if removal != nil && exit.Code(removal) != exit.NotFound {
		err = cmp.Or(err, fmt.Errorf("the webhook is left behind, and `hookline webhooks delete %s` removes it: %w", webhook.ID, removal))
	}
	return errors.Join(err, server.Shutdown(ctx))
}

func (r *receiver) register(ctx context.Context, url string, types []string) (api.Webhook, error) {
	if len(types) == 0 {
		types = []string{"*"}
	}
	// A signal in the middle would leave a webhook whose id nobody knows.
	ctx = context.WithoutCancel(ctx)
	if !r.hasTenantKey() {
		// If the tenant exists or the key may not create it, this fails, and the next call says all that matters.
		tenant := r.tenant
		r.tenant = ""
		_, _ = read[api.Tenant](r.api.CreateTenant(ctx, api.NewTenant{ID: tenant}))
		r.tenant = tenant
	}
	webhook, err := read[api.Webhook](r.api.CreateWebhook(ctx, api.NewWebhook{
		URL: &url, EventTypes: &types, Name: new("hookline listen"), Auth: &api.Auth{Type: api.AuthTypeStandardWebhooks},
	}))
	if exit.Code(err) == exit.Invalid && r.url == "" && strings.HasPrefix(err.Error(), "url") {
		err = fmt.Errorf("%w: only `hookline dev` sends to this machine, and any other server needs --public-url", err)
	}
	return webhook.value, err
}

func (r *receiver) serve(ctx context.Context, server *http.Server, listener net.Listener, webhook api.Webhook) (err error) {
	if r.key, err = signing.ParseKey(orZero(webhook.Secret)); err != nil {
		return fmt.Errorf("the webhook's secret %w", err)
	}
	ctx, r.stop = context.WithCancel(ctx)
	defer r.stop()
	r.notes.Printf("Listening on %v for %v of tenant %v in %v mode, as webhook %v. Ctrl-C stops.\n",
		webhook.URL, webhook.EventTypes, webhook.Tenant, event.Mode(webhook.TestMode), webhook.ID)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		return err
	}
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, failure := io.ReadAll(http.MaxBytesReader(w, request.Body, 2*event.MaxBytes))
	if failure == nil {
		failure = r.key.Verify(request.Header, body, time.Now())
	}
	r.printing.Lock()
	defer r.printing.Unlock()
	now := time.Now().Format(time.TimeOnly)
	if failure != nil {
		r.notes.Printf("%v  REFUSED %v %v: %v\n", now, request.Method, request.URL.Path, failure)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if !r.printedJSON(body) {
		var sent struct{ Type string }
		_ = json.Unmarshal(body, &sent) // The body is shown whatever it is.
		r.out.Printf("%v  %v  %v  signature verified, answered %v\n", now, sent.Type, request.Header.Get(signing.HeaderID), r.status)
		r.out.Indented("  ", string(body))
	}
	if r.out.Err() != nil {
		r.stop()
	}
	w.WriteHeader(r.status)
}
