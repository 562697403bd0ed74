-- name: LockCatalogue :exec
-- Changes are rare, so they take turns: versions then rise, and the limit is exact. Reading goes on.
LOCK TABLE event_types IN EXCLUSIVE MODE;

-- name: SaveEventType :one
INSERT INTO event_types (name, version, description, schema, example, enforced)
VALUES ($1, nextval('versions'), $2, $3, $4, $5)
ON CONFLICT (name) DO UPDATE SET
    version = excluded.version, description = excluded.description, schema = excluded.schema,
    example = excluded.example, enforced = excluded.enforced, updated_at = now()
RETURNING *;

-- name: DeleteEventType :one
DELETE FROM event_types WHERE name = $1 RETURNING nextval('versions')::bigint;

-- name: GetEventType :one
SELECT * FROM event_types WHERE name = $1;

-- name: EventTypesAfter :many
SELECT * FROM event_types WHERE name > $1 ORDER BY name LIMIT $2;

-- name: EventTypeNames :many
SELECT name FROM event_types ORDER BY name;

-- name: EnforcedEventTypes :many
-- Leaves out the schemas of the versions that the caller has.
SELECT name, version, (CASE WHEN version <> ALL (@known::bigint[]) THEN schema END)::bytea AS schema
FROM event_types WHERE enforced;
