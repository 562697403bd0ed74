-- name: InsertKey :one
INSERT INTO keys (id, hash, role, name, tenant, test_mode) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *;

-- name: FindKey :one
SELECT * FROM keys WHERE hash = $1;

-- name: GetKey :one
SELECT * FROM keys WHERE id = $1 AND tenant IS NOT DISTINCT FROM $2;

-- name: DeleteKey :one
DELETE FROM keys WHERE id = $1 AND tenant IS NOT DISTINCT FROM $2 RETURNING *;

-- name: ListKeys :many
SELECT * FROM keys
WHERE (tenant = sqlc.narg(tenant) OR tenant IS NULL AND sqlc.narg(tenant) IS NULL)
  AND (created_at, id) < (@before_at::timestamptz, @before_id::uuid)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;
