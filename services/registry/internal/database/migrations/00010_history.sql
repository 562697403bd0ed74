-- +goose Up

-- events and outcomes are the record. The ledger package keeps the tables that only help to find things in it.

-- In rising precedence: of a run's outcomes, the greatest state is the delivery's.
CREATE TYPE delivery_state AS ENUM ('pending', 'dead', 'cancelled', 'succeeded');

-- One row: how much of the deliveries stream is stored.
CREATE TABLE history_position (
    installation text   NOT NULL,
    sequence     bigint NOT NULL,
    -- The greatest outcomes.place.
    place        bigint NOT NULL
);
INSERT INTO history_position VALUES ('', 0, 0);

-- Each row is one partition of events and one of outcomes.
CREATE TABLE history_partitions (
    first_stamp bigint PRIMARY KEY,
    -- Exclusive.
    end_stamp   bigint NOT NULL,
    -- Ends the names of both tables.
    suffix      text   NOT NULL,
    -- How many events were kept when the partition, past retention, was cut down to those with pending deliveries.
    kept        bigint NOT NULL DEFAULT 0
);

CREATE TABLE events (
    stamp     bigint PRIMARY KEY,
    id        uuid             NOT NULL,
    test_mode boolean          NOT NULL,
    -- There are webhooks. It splits the indexes on type, so that a list of deliveries never reads a type that nobody wants.
    matched   boolean          NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    type      text COLLATE "C" NOT NULL,
    webhooks  uuid[]           NOT NULL,
    -- A hookline.v1.Event with the fields that have no column.
    details   bytea            NOT NULL,
    data      bytea            NOT NULL
) PARTITION BY RANGE (stamp);
CREATE INDEX ON events (id);
CREATE INDEX ON events (tenant, test_mode, stamp);
CREATE INDEX ON events (type, stamp) WHERE matched;
CREATE INDEX ON events (type, stamp) WHERE NOT matched;
-- With a first column of its own, a query can ask for this index and no other.
CREATE INDEX ON events ((tenant || ' ' || type), test_mode, stamp) WHERE matched;
CREATE INDEX ON events ((tenant || ' ' || type), test_mode, stamp) WHERE NOT matched;

-- This is inlined, and its LIMIT keeps a look-up a look-up, however the planner would rather join.
CREATE FUNCTION event_at(event_stamp bigint) RETURNS SETOF events LANGUAGE sql STABLE AS $$
    SELECT * FROM events WHERE stamp = event_stamp LIMIT 1
$$;

-- The default compression costs more than it saves.
-- +goose StatementBegin
DO $$
BEGIN
    ALTER TABLE events ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE events ALTER data SET STORAGE EXTERNAL;
END $$;
-- +goose StatementEnd

-- An attempt and what became of its delivery, or a change of state without one: a cancellation, a loss or a replay.
-- Rows may repeat, and their order does not matter.
CREATE TABLE outcomes (
    stamp               bigint           NOT NULL,
    -- Numbers the attempts in the order recorded. Null without one.
    place               bigint,
    next_attempt_micros bigint,
    run                 integer          NOT NULL,
    -- The attempt's number, or 0.
    attempt             integer          NOT NULL,
    state               delivery_state   NOT NULL,
    webhook_id          uuid             NOT NULL,
    -- The same as state = 'succeeded'. It keeps a webhook's successes together in the index.
    succeeded           boolean          NOT NULL,
    test_mode           boolean          NOT NULL,
    tenant              text COLLATE "C" NOT NULL,
    -- A hookline.v1.Attempt. Where the registry changed the state, it has the time and any cause.
    details             bytea
) PARTITION BY RANGE (stamp);
CREATE INDEX ON outcomes (webhook_id, succeeded, stamp);
CREATE INDEX ON outcomes (stamp) WHERE succeeded;
CREATE INDEX ON outcomes (place);

-- Given IN (false, true), the planner may leave the column out of the search and read all that the webhook has.
CREATE FUNCTION outcomes_of(event_stamp bigint, webhook uuid) RETURNS SETOF outcomes LANGUAGE sql STABLE AS $$
    SELECT o.* FROM (VALUES (false), (true)) s(value), LATERAL (
        SELECT * FROM outcomes WHERE webhook_id = webhook AND succeeded = s.value AND stamp = event_stamp OFFSET 0
    ) o OFFSET 0
$$;

-- The outcome that says where a delivery stands. With none, it is pending.
CREATE FUNCTION deciding_outcome(event_stamp bigint, webhook uuid) RETURNS SETOF outcomes LANGUAGE sql STABLE AS $$
    SELECT * FROM outcomes_of(event_stamp, webhook) ORDER BY run DESC, state DESC, attempt DESC LIMIT 1
$$;

-- Recent deliveries that have no outcome yet, one row an event. Nearly all succeed within seconds,
-- and so never cost a row in undelivered.
CREATE TABLE unattempted (
    stamp       bigint PRIMARY KEY,
    recorded_at timestamptz      NOT NULL,
    test_mode   boolean          NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    webhooks    uuid[]           NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);

-- Every other delivery that has not succeeded.
CREATE TABLE undelivered (
    stamp      bigint           NOT NULL,
    state      delivery_state   NOT NULL,
    webhook_id uuid             NOT NULL,
    -- Pending after a failed attempt.
    retrying   boolean          NOT NULL DEFAULT false,
    -- Dead, and no longer among the dead letters.
    discarded  boolean          NOT NULL DEFAULT false,
    test_mode  boolean          NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    type       text COLLATE "C" NOT NULL,
    tally      text GENERATED ALWAYS AS (CASE
        WHEN retrying THEN 'retrying'
        WHEN state = 'pending' THEN 'queued'
        WHEN state = 'dead' AND NOT discarded THEN 'dead'
    END) STORED,
    PRIMARY KEY (webhook_id, stamp, state)
) PARTITION BY LIST (state);
CREATE INDEX ON undelivered (stamp, webhook_id);
CREATE INDEX ON undelivered (tenant, test_mode, stamp);
CREATE INDEX ON undelivered (type, stamp);
CREATE INDEX ON undelivered ((tenant || ' ' || type), test_mode, stamp);

CREATE TABLE pending_deliveries PARTITION OF undelivered FOR VALUES IN ('pending')
    WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000, vacuum_truncate = false);
CREATE TABLE dead_deliveries PARTITION OF undelivered FOR VALUES IN ('dead');
CREATE TABLE cancelled_deliveries PARTITION OF undelivered FOR VALUES IN ('cancelled');

CREATE TABLE unreadable_messages (
    stamp     bigint PRIMARY KEY,
    -- What the subject names; empty where that is not valid.
    test_mode boolean          NOT NULL,
    tenant    text COLLATE "C" NOT NULL,
    type      text COLLATE "C" NOT NULL,
    tally     text             NOT NULL DEFAULT 'unreadable',
    -- A hookline.v1.Unreadable without its body.
    details   bytea            NOT NULL,
    body      bytea            NOT NULL
);
CREATE INDEX ON unreadable_messages (tenant, test_mode, stamp);
CREATE INDEX ON unreadable_messages (type, stamp);
CREATE INDEX ON unreadable_messages ((tenant || ' ' || type), test_mode, stamp);

-- How many rows have each tally, so that monitoring never counts them.
CREATE TABLE tallies (
    name  text PRIMARY KEY,
    count bigint NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION add_to_tallies() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tallies
    SELECT tally, TG_ARGV[0]::integer * count(*) FROM changed WHERE tally IS NOT NULL GROUP BY tally
    ON CONFLICT (name) DO UPDATE SET count = tallies.count + excluded.count;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER inserted AFTER INSERT ON undelivered REFERENCING NEW TABLE changed EXECUTE FUNCTION add_to_tallies('1');
CREATE TRIGGER deleted AFTER DELETE ON undelivered REFERENCING OLD TABLE changed EXECUTE FUNCTION add_to_tallies('-1');
CREATE TRIGGER updated_to AFTER UPDATE ON undelivered REFERENCING NEW TABLE changed EXECUTE FUNCTION add_to_tallies('1');
CREATE TRIGGER updated_from AFTER UPDATE ON undelivered REFERENCING OLD TABLE changed EXECUTE FUNCTION add_to_tallies('-1');
CREATE TRIGGER inserted AFTER INSERT ON unreadable_messages REFERENCING NEW TABLE changed EXECUTE FUNCTION add_to_tallies('1');
CREATE TRIGGER deleted AFTER DELETE ON unreadable_messages REFERENCING OLD TABLE changed EXECUTE FUNCTION add_to_tallies('-1');

-- A webhook's rule for the events after a stamp.
CREATE TABLE rule_versions (
    tenant     text COLLATE "C" NOT NULL,
    webhook_id uuid             NOT NULL,
    stamp      bigint           NOT NULL,
    deleted    boolean          NOT NULL,
    -- A hookline.v1.Rule.
    rule       bytea            NOT NULL,
    PRIMARY KEY (tenant, webhook_id, stamp)
);

CREATE FUNCTION rule_at(owner text, webhook uuid, event_stamp bigint) RETURNS SETOF rule_versions LANGUAGE sql STABLE AS $$
    SELECT * FROM rule_versions WHERE tenant = owner AND webhook_id = webhook AND stamp < event_stamp ORDER BY stamp DESC LIMIT 1
$$;

-- Deleted webhooks whose deliveries up to a stamp are not yet all cancelled.
CREATE TABLE deleted_webhooks (
    webhook_id uuid PRIMARY KEY,
    stamp      bigint NOT NULL
);

-- A deleted tenant's history, up to a stamp, is neither shown nor added to.
CREATE TABLE erasures (
    tenant  text COLLATE "C" PRIMARY KEY,
    -- The version of the deletion.
    version bigint  NOT NULL,
    -- The greatest bigint until the deletion's place among the events is known.
    stamp   bigint  NOT NULL,
    -- Its rows are gone.
    swept   boolean NOT NULL DEFAULT false
);
CREATE INDEX ON erasures (tenant) WHERE NOT swept;

-- A webhook that has never failed has no row.
CREATE TABLE webhook_health (
    webhook_id        uuid PRIMARY KEY,
    failing           boolean     NOT NULL,
    since             timestamptz NOT NULL,
    -- The last failure: when it was, its event, and a hookline.v1.Attempt without the response.
    failed_at         timestamptz NOT NULL,
    failed_stamp      bigint      NOT NULL,
    failure           bytea       NOT NULL,
    gone_at           timestamptz,
    -- What the last notice said, and when one last said failing.
    announced_failing boolean     NOT NULL DEFAULT false,
    announced_at      timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX ON webhook_health (webhook_id) WHERE failing;
CREATE INDEX ON webhook_health (since) WHERE failing <> announced_failing;

-- Deliveries whose death is not yet announced.
CREATE TABLE dead_to_announce (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stamp      bigint NOT NULL,
    webhook_id uuid   NOT NULL
);

-- Notices that are not yet known to be on the broker.
CREATE TABLE notice_outbox (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A hookline.v1.Notice.
    notice bytea NOT NULL
);

CREATE TABLE replays (
    id          uuid PRIMARY KEY,
    -- Empty for a replay of dead letters across tenants.
    tenant      text COLLATE "C" NOT NULL,
    test_mode   boolean          NOT NULL,
    filter      jsonb            NOT NULL,
    status      text             NOT NULL,
    total       bigint           NOT NULL,
    replayed    bigint           NOT NULL DEFAULT 0,
    skipped     bigint           NOT NULL DEFAULT 0,
    created_at  timestamptz      NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX ON replays (finished_at);

-- What is left of a replay for one webhook, so that a slow one holds up no other.
CREATE TABLE replay_parts (
    replay_id   uuid        NOT NULL REFERENCES replays ON DELETE CASCADE,
    -- The nil UUID stands for unreadable messages.
    webhook_id  uuid        NOT NULL,
    -- Both inclusive.
    first_stamp bigint      NOT NULL,
    last_stamp  bigint      NOT NULL,
    remaining   bigint      NOT NULL,
    visited_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (replay_id, webhook_id)
);
CREATE INDEX ON replay_parts (visited_at);

-- Replayed deliveries, from their commit until shortly after their first outcome.
CREATE TABLE replayed_deliveries (
    webhook_id      uuid    NOT NULL,
    stamp           bigint  NOT NULL,
    webhook_version bigint  NOT NULL,
    published       boolean NOT NULL DEFAULT false,
    settled_at      timestamptz,
    PRIMARY KEY (webhook_id, stamp)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
CREATE INDEX ON replayed_deliveries (stamp) WHERE NOT published AND settled_at IS NULL;
CREATE INDEX ON replayed_deliveries (settled_at) WHERE settled_at IS NOT NULL;

-- The cancellations that webhooks carry for the dispatchers, until those have met every delivery concerned.
CREATE TABLE cancellations (
    webhook_id  uuid        NOT NULL,
    version     bigint      NOT NULL,
    filter      jsonb       NOT NULL,
    -- Dispatchers have ended all deliveries before this stamp.
    first_stamp bigint      NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    visited_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (webhook_id, version)
);

-- A queue that was vacuumed while empty looks empty to the planner, however full it is, until autovacuum comes again.
-- Meanwhile a join would read all of it for each key.
-- +goose StatementBegin
CREATE FUNCTION analyze_refilled_queues() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    queue    regclass;
    refilled boolean;
BEGIN
    FOR queue IN SELECT oid FROM pg_class WHERE reltuples BETWEEN 0 AND 500 AND oid = ANY(
        ARRAY['pending_deliveries', 'dead_deliveries', 'cancelled_deliveries', 'replayed_deliveries']::regclass[]::oid[])
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM %s OFFSET 1000)', queue) INTO refilled;
        IF refilled THEN
            EXECUTE format('ANALYZE (SKIP_LOCKED) %s', queue);
        END IF;
    END LOOP;
END $$;
-- +goose StatementEnd

CREATE INDEX webhooks_by_certificate_expiry ON webhooks ((auth #>> '{certificate,expiresAt}'))
    WHERE enabled AND auth #>> '{certificate,expiresAt}' IS NOT NULL;
