-- +goose Up

-- Every change to a tenant or a webhook takes the next number, while it holds the row's lock.
CREATE SEQUENCE versions;

CREATE TABLE tenants (
    id            text COLLATE "C" PRIMARY KEY,
    name          text        NOT NULL,
    version       bigint      NOT NULL,
    -- Counted here, so that the row's lock makes the limit exact.
    live_webhooks integer     NOT NULL DEFAULT 0,
    test_webhooks integer     NOT NULL DEFAULT 0,
    created_at    timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX tenants_by_age ON tenants (created_at, id);

CREATE TABLE keys (
    id         uuid PRIMARY KEY,
    hash       bytea       NOT NULL UNIQUE,
    role       text        NOT NULL,
    name       text        NOT NULL,
    tenant     text COLLATE "C" REFERENCES tenants ON DELETE CASCADE,
    test_mode  boolean     NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    CHECK ((role = 'tenant') = (tenant IS NOT NULL))
);
CREATE INDEX keys_by_tenant ON keys (tenant, created_at, id);

CREATE TABLE webhooks (
    id                 uuid PRIMARY KEY,
    tenant             text COLLATE "C" NOT NULL REFERENCES tenants,
    test_mode          boolean          NOT NULL,
    version            bigint           NOT NULL,
    first_version      bigint           NOT NULL,
    -- A deleted webhook stays, without URL and credentials, for as long as history needs it.
    deleted            boolean          NOT NULL DEFAULT false,
    url                text             NOT NULL,
    name               text             NOT NULL,
    profile            text             NOT NULL,
    enabled            boolean          NOT NULL,
    event_types        text[]           NOT NULL,
    scopes             text[]           NOT NULL,
    sealed_credentials bytea,
    -- What may be shown of the credentials, so that reading never opens them.
    auth               json             NOT NULL,
    header_names       text[]           NOT NULL,
    timeout            interval         NOT NULL,
    -- Null means the profile's schedule, and empty no retry.
    retry_waits        interval[],
    honor_retry_after  boolean          NOT NULL,
    max_concurrency    integer          NOT NULL,
    -- Zero means no limit.
    max_per_second     double precision NOT NULL,
    check_url          boolean          NOT NULL,
    paused             boolean          NOT NULL,
    ordered            boolean          NOT NULL,
    disable_on_gone    boolean          NOT NULL,
    -- Zero means never.
    disable_after      interval         NOT NULL,
    -- A hookline.v1.Webhook that holds nothing but its cancellations.
    cancellations      bytea,
    created_at         timestamptz      NOT NULL,
    updated_at         timestamptz      NOT NULL
);
CREATE INDEX webhooks_by_tenant ON webhooks (tenant, test_mode, created_at, id);
CREATE INDEX webhooks_by_age ON webhooks (created_at, id) WHERE NOT deleted;

-- Changes that are committed and not yet known to be on the broker.
CREATE TABLE outbox (
    version bigint PRIMARY KEY,
    -- A hookline.v1.Change.
    change  bytea NOT NULL,
    -- A hookline.v1.Webhook, unless the change is to a tenant.
    webhook bytea
);

CREATE TABLE audit_log (
    id     bigint GENERATED ALWAYS AS IDENTITY,
    at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    key_id text        NOT NULL,
    role   text        NOT NULL,
    actor  text        NOT NULL,
    action text        NOT NULL,
    target text        NOT NULL,
    tenant text        NOT NULL,
    detail text        NOT NULL,
    PRIMARY KEY (at, id)
);
CREATE INDEX audit_log_by_tenant ON audit_log (tenant, at, id);

CREATE TABLE idempotency_records (
    -- A hash of the caller and its Idempotency-Key.
    id            bytea PRIMARY KEY,
    tenant        text        NOT NULL,
    -- The request that is working on the answer.
    holder        uuid        NOT NULL,
    sealed_answer bytea,
    -- Without an answer: when another request may take over.
    expires_at    timestamptz NOT NULL
);
CREATE INDEX idempotency_records_by_expiry ON idempotency_records (expires_at);
