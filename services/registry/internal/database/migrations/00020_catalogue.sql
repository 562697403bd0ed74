-- +goose Up

-- A CEL expression; empty means none.
ALTER TABLE webhooks ADD COLUMN filter text NOT NULL DEFAULT '';

CREATE TABLE event_types (
    name        text COLLATE "C" PRIMARY KEY,
    version     bigint      NOT NULL,
    description text        NOT NULL,
    -- JSON, as it was given.
    schema      bytea,
    example     bytea,
    enforced    boolean     NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL DEFAULT now()
);
