// Receive serves a webhook at the address in LISTEN, and prints the events that one of WEBHOOK_SECRETS has signed.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/sdk/receiver"
)

func main() {
	fmt.Fprintln(os.Stderr, run())
	os.Exit(1)
}

func run() error {
	verifier, err := receiver.StandardWebhooks(strings.Split(os.Getenv("WEBHOOK_SECRETS"), ",")...)
	if err != nil {
		return err
	}
	server := &http.Server{
		Addr:        cmp.Or(os.Getenv("LISTEN"), "127.0.0.1:9000"),
		Handler:     verifier.Middleware(http.HandlerFunc(handle)),
		ReadTimeout: 10 * time.Second,
	}
	return server.ListenAndServe()
}

func handle(w http.ResponseWriter, r *http.Request) {
	var event struct {
		ID, Type string
		Data     json.RawMessage
	}
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Printf("%s %s %s\n", event.ID, event.Type, event.Data)
}
