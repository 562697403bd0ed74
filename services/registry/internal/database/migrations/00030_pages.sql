-- +goose Up

-- A portal link, or a sign-in to the console.
CREATE TABLE sessions (
    id         uuid PRIMARY KEY,
    hash       bytea       NOT NULL UNIQUE,
    -- The key that opened it. Null for the configured admin key, which is not stored.
    key_id     uuid REFERENCES keys ON DELETE CASCADE,
    role       text        NOT NULL,
    actor      text        NOT NULL,
    tenant     text COLLATE "C" REFERENCES tenants ON DELETE CASCADE,
    test_mode  boolean     NOT NULL,
    expires_at timestamptz NOT NULL,
    CHECK ((role = 'tenant') = (tenant IS NOT NULL))
);
CREATE INDEX ON sessions (key_id);
CREATE INDEX ON sessions (tenant);
CREATE INDEX ON sessions (expires_at);

-- A webhook's attempts in one minute or one hour, for charts. The free space keeps updates out of the indexes.
CREATE TABLE webhook_activity (
    webhook_id     uuid        NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    minutes        integer     NOT NULL,
    start          timestamptz NOT NULL,
    succeeded      bigint      NOT NULL,
    failed         bigint      NOT NULL,
    total_micros   bigint      NOT NULL,
    slowest_micros bigint      NOT NULL,
    PRIMARY KEY (webhook_id, minutes, start)
) WITH (fillfactor = 70);
CREATE INDEX ON webhook_activity (minutes, start);

-- The same for the whole installation, with the events that it accepted.
CREATE TABLE total_activity (
    minutes        integer     NOT NULL,
    start          timestamptz NOT NULL,
    events         bigint      NOT NULL,
    succeeded      bigint      NOT NULL,
    failed         bigint      NOT NULL,
    total_micros   bigint      NOT NULL,
    slowest_micros bigint      NOT NULL,
    PRIMARY KEY (minutes, start)
) WITH (fillfactor = 70);
