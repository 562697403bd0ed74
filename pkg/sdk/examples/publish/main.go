// Publish publishes an event for the tenant "demo" to the broker at NATS_URL, and prints its id.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/producer"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	conn, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer conn.Close()

	id, err := producer.New(conn).Publish(ctx, sdk.Event{
		Tenant: "demo", Mode: sdk.Test, Type: "invoice.paid",
		Data: []byte(`{"object": {"id": 42, "total": 10.50}}`),
		// A second run within the duplicate window is the same event.
		Key: "invoice-42-paid",
	})
	if err != nil {
		return err
	}
	fmt.Println(id)
	return nil
}
