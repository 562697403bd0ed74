-- name: NextVersion :one
SELECT nextval('versions')::bigint;

-- name: CountWebhook :one
-- Locks the tenant's row, and returns the new count in that mode.
UPDATE tenants
SET live_webhooks = live_webhooks + CASE WHEN @test_mode::boolean THEN 0 ELSE @added::integer END,
    test_webhooks = test_webhooks + CASE WHEN @test_mode THEN @added ELSE 0 END
WHERE id = @tenant
RETURNING (CASE WHEN @test_mode THEN test_webhooks ELSE live_webhooks END)::integer AS count,
    nextval('versions')::bigint AS version;

-- name: SaveWebhook :execrows
-- Changes no row if the id is another webhook's.
INSERT INTO webhooks (
    id, tenant, test_mode, version, first_version, deleted, url, name, profile, enabled, event_types, scopes,
    sealed_credentials, auth, header_names, timeout, retry_waits, honor_retry_after, max_concurrency,
    max_per_second, check_url, paused, ordered, disable_on_gone, disable_after, cancellations, created_at, updated_at,
    filter
) VALUES (
    $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24,
    $25, $26, $27, $28, $29
)
ON CONFLICT (id) DO UPDATE SET
    version = excluded.version, deleted = excluded.deleted, url = excluded.url, name = excluded.name,
    enabled = excluded.enabled, event_types = excluded.event_types, scopes = excluded.scopes,
    sealed_credentials = excluded.sealed_credentials, auth = excluded.auth, header_names = excluded.header_names,
    timeout = excluded.timeout, retry_waits = excluded.retry_waits, honor_retry_after = excluded.honor_retry_after,
    max_concurrency = excluded.max_concurrency, max_per_second = excluded.max_per_second,
    check_url = excluded.check_url, paused = excluded.paused, ordered = excluded.ordered,
    disable_on_gone = excluded.disable_on_gone, disable_after = excluded.disable_after,
    cancellations = excluded.cancellations, updated_at = excluded.updated_at, filter = excluded.filter
WHERE webhooks.first_version = excluded.first_version;

-- name: GetWebhook :one
SELECT * FROM webhooks WHERE id = $1;

-- name: LockWebhook :one
SELECT * FROM webhooks WHERE id = $1 FOR NO KEY UPDATE;

-- name: ListWebhooks :many
SELECT * FROM webhooks
WHERE NOT deleted
  AND (@tenant::text = '' OR tenant = @tenant AND test_mode = @test_mode)
  AND (id = ANY (@ids::uuid[])) = @among_ids::boolean
  AND (created_at, id) < (@before_at::timestamptz, @before_id::uuid)
ORDER BY created_at DESC, id DESC
LIMIT @row_limit;

-- name: WebhooksSealedOtherwise :many
SELECT id FROM webhooks WHERE position(@key_id::bytea IN sealed_credentials) <> 1;
