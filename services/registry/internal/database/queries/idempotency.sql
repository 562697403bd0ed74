-- name: ClaimAnswer :execrows
INSERT INTO idempotency_records (id, tenant, holder, expires_at)
VALUES ($1, $2, $3, now() + @lifetime::interval)
ON CONFLICT (id) DO UPDATE SET holder = excluded.holder, sealed_answer = NULL, expires_at = excluded.expires_at
WHERE idempotency_records.expires_at < now();

-- name: UpdateClaim :execrows
UPDATE idempotency_records SET sealed_answer = $3, expires_at = now() + @lifetime::interval
WHERE id = $1 AND holder = $2 AND sealed_answer IS NULL;

-- name: ReleaseClaim :exec
DELETE FROM idempotency_records WHERE id = $1 AND holder = $2 AND sealed_answer IS NULL;

-- name: GetAnswer :one
SELECT sealed_answer FROM idempotency_records WHERE id = $1;

-- name: ExpireAnswers :exec
DELETE FROM idempotency_records WHERE expires_at < now();

-- name: EraseAnswers :exec
DELETE FROM idempotency_records WHERE tenant = $1;

-- name: AnswersSealedOtherwise :many
SELECT id, sealed_answer FROM idempotency_records
WHERE position(@key_id::bytea IN sealed_answer) <> 1 AND expires_at > now()
LIMIT @row_limit;

-- name: ResealAnswer :exec
UPDATE idempotency_records SET sealed_answer = @resealed WHERE id = @id AND sealed_answer = @sealed;
