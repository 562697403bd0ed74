version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: queries
    gen:
      go:
        package: query
        out: query
        sql_package: pgx/v5
        omit_unused_structs: true
        omit_sqlc_version: true
        emit_pointers_for_null_types: true
        query_parameter_limit: 3
        initialisms: [id, url]
        overrides:
          - {db_type: uuid, go_type: github.com/google/uuid.UUID}
          - {db_type: timestamptz, go_type: time.Time}
          - {db_type: pg_catalog.interval, go_type: time.Duration}
          - {db_type: interval, go_type: time.Duration}
          - {column: webhooks.auth, go_type: github.com/hookline-dev/hookline/pkg/api.AuthInfo}
