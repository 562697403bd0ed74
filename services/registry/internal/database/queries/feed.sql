-- name: AddToOutbox :exec
INSERT INTO outbox (version, change, webhook)
SELECT unnest(@versions::bigint[]), unnest(@changes::bytea[]), unnest(@webhooks::bytea[]);

-- name: ReadOutbox :many
SELECT * FROM outbox WHERE version > $1 ORDER BY version LIMIT $2;

-- name: ClearOutbox :exec
DELETE FROM outbox WHERE version = ANY (@versions::bigint[]);

-- name: TenantsAfter :many
SELECT * FROM tenants WHERE id > $1 ORDER BY id LIMIT $2;

-- name: WebhooksAfter :many
SELECT * FROM webhooks WHERE id > $1 ORDER BY id LIMIT $2;
