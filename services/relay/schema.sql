-- A row is an event. `hookline relay` publishes it once its transaction has committed, and then deletes it.
CREATE TABLE IF NOT EXISTS hookline_outbox (
    tenant       text    NOT NULL,
    test_mode    boolean NOT NULL,
    type         text    NOT NULL,
    -- Not jsonb, which would rewrite it.
    data         json    NOT NULL,

    id           uuid        NOT NULL DEFAULT gen_random_uuid(),
    created_at   timestamptz NOT NULL DEFAULT now(),
    scopes       text[],
    user_email   text,
    user_name    text,
    ordering_key text,
    traceparent  text,

    position     bigint  GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    size         integer GENERATED ALWAYS AS (octet_length(data::text)) STORED,
    -- Why the row is no valid event. The relay passes over it until this is NULL again.
    error        text
);

CREATE INDEX IF NOT EXISTS hookline_outbox_unsent ON hookline_outbox (position) WHERE error IS NULL;
