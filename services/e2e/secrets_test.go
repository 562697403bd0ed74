package e2e_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/seal"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// filesIn returns the contents of all files below dir, joined.
func filesIn(t *testing.T, dir string) (all []byte) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	}))
	return all
}

// rowsOf returns every row as text, since the database's files hold long values compressed.
func rowsOf(t *testing.T, s *systest.System) (all []byte) {
	t.Helper()
	db := s.Database()
	column := func(query string) []string {
		rows, _ := db.Query(t.Context(), query) // CollectRows has the error.
		values, err := pgx.CollectRows(rows, pgx.RowTo[string])
		require.NoError(t, err)
		return values
	}
	for _, table := range column("SELECT relid::regclass::text FROM pg_stat_user_tables") {
		all = fmt.Append(all, column("SELECT r::text FROM "+table+" r"))
	}
	return all
}

// echoThenOverrun answers with text and the request's headers, and repeats them past its Content-Length.
func echoThenOverrun(text string) harness.Script {
	return func(w http.ResponseWriter, r harness.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(err)
		}
		defer conn.Close()
		body := fmt.Sprint("echoed ", r.Header, text)
		fmt.Fprintf(conn, "HTTP/1.1 500 No\r\nContent-Length: %d\r\n\r\n%s%[2]s", len(body), body)
	}
}

func TestNoSecretIsFoundAnywhere(t *testing.T) {
	t.Parallel()
	var (
		mu     sync.Mutex
		traces []byte
	)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		traces = append(traces, body...)
	}))
	t.Cleanup(collector.Close)
	s := systest.Start(t, harness.Config{Env: []string{
		"HOOKLINE_LOG_LEVEL=debug", "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, "OTEL_TRACES_SAMPLER=always_on",
	}})

	const headerValue, hmacSecret, query = "custom-header-value", "given-hmac-secret", "key-in-the-query"
	former, next := clientCertificate(s.CA, "former"), clientCertificate(s.CA, "next")
	keyLine := func(pem string) string { return strings.Split(pem, "\n")[2] }
	secrets := []string{
		headerValue, hmacSecret, oauth2ClientSecret, tokenPrefix, keyLine(former.KeyPEM), keyLine(next.KeyPEM), s.AdminKey, s.EncryptionKey,
	}
	var answers []byte
	for name, c := range map[string]struct {
		auth, rotation harness.JSON
		echo           string
	}{
		"standard": {harness.JSON{"type": "standardWebhooks"}, harness.JSON{}, ""},
		"hmac":     {harness.JSON{"type": "hmac"}, harness.JSON{"secret": hmacSecret}, hmacSecret},
		"oauth2":   {oauth2Auth(newTokenEndpoint(s).URL + "?" + query), nil, oauth2ClientSecret},
		"mtls":     {mtlsAuth(former), keyPair(next), former.KeyPEM + next.KeyPEM},
	} {
		admin, receiver := s.Tenant(name), s.Receiver(askingForCertificate)
		client := asTenantKey(s, admin)
		// With an idempotency key, the answer that holds a generated secret is stored too.
		shown := []api.Webhook{client.WithHeader("Idempotency-Key", "create").Webhook(receiver.URL+"?"+query, enterprise(c.auth),
			harness.JSON{"headers": harness.JSON{"X-Api-Key": headerValue}, "retry": harness.JSON{"waits": []string{"1h"}}})}
		if c.rotation != nil {
			shown = append(shown, rotateWebhook(client.WithHeader("Idempotency-Key", "rotate"), shown[0], c.rotation))
		}
		secrets = append(secrets, client.Client.Key)
		for _, webhook := range shown {
			if webhook.Secret != nil {
				secrets = append(secrets, strings.TrimPrefix(*webhook.Secret, "whsec_"))
				if name == "standard" {
					c.echo += *webhook.Secret + " "
				}
			}
		}

		receiver.Answer(echoThenOverrun(c.echo))
		eventID, path := admin.Publish("a.b", "{}"), "/v1/webhooks/"+shown[0].ID
		delivery := awaitFirstAttempt(client, eventID)
		assert.Contains(t, *(*delivery.Attempts)[0].Response, "X-Api-Key:[[redacted]]")
		for _, request := range []string{
			"POST " + path + "/test", "GET " + path, "GET /v1/webhooks", "GET /v1/events/" + eventID, "GET /v1/deliveries/" + delivery.ID,
		} {
			method, target, _ := strings.Cut(request, " ")
			response := client.Do(method, target, nil)
			require.NoError(t, response.Err(), request)
			answers = append(answers, response.Body...)
		}
	}
	for _, path := range []string{"/v1/audit-log", "/v1/status", "/v1/deliveries", "/v1/tenants/mtls/keys"} {
		response := s.API().Do(http.MethodGet, path, nil)
		require.NoError(t, response.Err(), path)
		answers = append(answers, response.Body...)
	}

	rows := rowsOf(t, s)
	var logs []byte
	for _, p := range s.Processes() {
		require.NoError(t, p.Stop())
		logs = append(logs, p.Log()...)
	}
	require.NoError(t, s.Postgres.Stop())
	mu.Lock()
	defer mu.Unlock()
	// Each place must show something known, or the search of it would prove nothing.
	for _, place := range []struct {
		name, known string
		content     []byte
		alsoHidden  []string
	}{
		{"the database's rows", "R&D", rows, nil},
		{"the database's files", "R&D", filesIn(t, s.Postgres.Dir()), nil},
		{"the broker's files", query, filesIn(t, s.Brokers[0].StoreDir), nil},
		{"the API's answers", "echoed", answers, nil},
		{"the logs", "stopped", logs, []string{query}},
		{"the traces", "hookline-dispatcher", traces, []string{query}},
	} {
		assert.True(t, bytes.Contains(place.content, []byte(place.known)), "%s lack %q", place.name, place.known)
		for _, secret := range append(place.alsoHidden, secrets...) {
			for _, form := range []string{secret, hex.EncodeToString([]byte(secret))} {
				assert.False(t, bytes.Contains(place.content, []byte(form)), "%s hold %q", place.name, secret)
			}
		}
	}
}

func TestEncryptionKeyIsRotatedWhileDeliveriesGoOn(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{Registries: 2, Dispatchers: 2})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	webhook := acme.Webhook(receiver.URL)

	var (
		publisher errgroup.Group
		published []string
	)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	js := s.NATS()
	publisher.Go(func() error {
		for health.Sleep(ctx, 10*time.Millisecond) == nil {
			id := uuid.NewString()
			if _, err := js.Publish(t.Context(), "hookline.events.acme.live.a.b", fmt.Appendf(nil, `{"id":%q,"data":{}}`, id)); err != nil {
				return err
			}
			published = append(published, id)
		}
		return nil
	})
	rollOut := func(keys string) {
		for _, p := range slices.Concat(s.Dispatchers, s.Registries) {
			require.NoError(t, p.Stop())
			p.Env = append(p.Env, "HOOKLINE_ENCRYPTION_KEYS="+keys)
			s.Up(p)
		}
		receiver.AwaitIDs(acme.Publish("a.b", "{}"))
	}

	oldKey, newKey := s.EncryptionKey, seal.GenerateKey()
	rollOut(oldKey + "," + newKey)
	rollOut(newKey + "," + oldKey)
	assert.Contains(t, s.CLI().Run("reseal", "--database-url", s.Postgres.URL, "--nats-url", s.NATSURL(),
		"--encryption-keys", newKey+","+oldKey), "Resealed 1 ")
	rollOut(newKey)

	stop()
	require.NoError(t, publisher.Wait())
	receiver.AwaitIDs(published...)
	for _, request := range receiver.Requests() {
		require.True(t, signedWith(*webhook.Secret, request))
	}
	rotateWebhook(acme, webhook, harness.JSON{})
}
