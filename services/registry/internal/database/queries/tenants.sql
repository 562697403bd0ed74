-- name: InsertTenant :one
-- NOT EXISTS keeps the version from being drawn before that of an erasure which is still under way.
INSERT INTO tenants (id, name, version)
SELECT @id::text, @name::text, nextval('versions')
WHERE NOT EXISTS (SELECT FROM tenants WHERE id = @id)
ON CONFLICT DO NOTHING
RETURNING *;

-- name: GetTenant :one
SELECT * FROM tenants WHERE id = $1;

-- name: LockTenant :one
SELECT * FROM tenants WHERE id = $1 FOR UPDATE;

-- name: RenameTenant :one
UPDATE tenants SET name = $2, version = nextval('versions') WHERE id = $1 RETURNING *;

-- name: ListTenants :many
SELECT * FROM tenants
WHERE (created_at, id) < (@before_at::timestamptz, @before_id::text)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: EraseWebhooks :many
DELETE FROM webhooks WHERE tenant = $1
RETURNING id, test_mode, first_version, deleted, nextval('versions')::bigint AS version;

-- name: EraseTenant :one
DELETE FROM tenants WHERE id = $1 RETURNING nextval('versions')::bigint;
