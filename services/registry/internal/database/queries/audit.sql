-- name: RecordAudit :exec
INSERT INTO audit_log (key_id, role, actor, action, target, tenant, detail)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: ListAudit :many
SELECT * FROM audit_log
WHERE (@tenant::text = '' OR tenant = @tenant)
  AND at >= @since AND at < @until
  AND (at, id) < (@before_at::timestamptz, @before_id::bigint)
ORDER BY at DESC, id DESC
LIMIT @row_limit;

-- name: ExpireAudit :exec
DELETE FROM audit_log WHERE at < now() - @retention::interval;
