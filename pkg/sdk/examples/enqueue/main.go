// Enqueue stores an invoice and its event in one transaction of the database at DATABASE_URL, and prints the event's id.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/sdk"
	"github.com/hookline-dev/hookline/pkg/sdk/outbox"
)

const schema = `CREATE TABLE IF NOT EXISTS invoices (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);`

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, schema+outbox.Schema); err != nil {
		return err
	}

	var id string
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		var invoice int64
		if err := tx.QueryRow(ctx, `INSERT INTO invoices DEFAULT VALUES RETURNING id`).Scan(&invoice); err != nil {
			return err
		}
		id, err = outbox.Enqueue(ctx, tx, sdk.Event{
			Tenant: "demo", Mode: sdk.Test, Type: "invoice.created",
			Data: fmt.Appendf(nil, `{"object": {"id": %d}}`, invoice),
		})
		return err
	})
	if err != nil {
		return err
	}
	fmt.Println(id)
	return nil
}
