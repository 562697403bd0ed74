//go:build deploy

package deployment_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

const producerSpan = "00f067aa0ba902b7"

// traceID names a producer's trace.
type traceID string

func newTraceID() traceID {
	id := make([]byte, 16)
	rand.Read(id)
	return traceID(hex.EncodeToString(id))
}

func (id traceID) parent() string { return "00-" + string(id) + "-" + producerSpan + "-01" }

type span struct {
	SpanID, ProcessID string
	References        []struct{ SpanID string }
	Tags              []struct {
		Key   string
		Value any
	}
}

func (s span) tag(key string) string {
	for _, tag := range s.Tags {
		if tag.Key == key {
			return fmt.Sprint(tag.Value)
		}
	}
	return ""
}

// trace is as Jaeger's API has it.
type trace struct {
	Spans     []span
	Processes map[string]struct{ ServiceName string }
}

// attempts describes each attempt, with the services of its ancestors up to the producer's span.
func (tr trace) attempts() (described []string) {
	for _, attempt := range tr.Spans {
		if attempt.tag("hookline.attempt") == "" {
			continue
		}
		path, id := "", attempt.SpanID
		for id != producerSpan {
			at := slices.IndexFunc(tr.Spans, func(s span) bool { return s.SpanID == id })
			if at < 0 || len(tr.Spans[at].References) != 1 {
				path = "broken " + path
				break
			}
			path = strings.TrimPrefix(tr.Processes[tr.Spans[at].ProcessID].ServiceName, "hookline-") + " " + path
			id = tr.Spans[at].References[0].SpanID
		}
		described = append(described, fmt.Sprintf("%s%s #%s %s",
			path, attempt.tag("hookline.webhook.id"), attempt.tag("hookline.attempt"), attempt.tag("http.response.status_code")))
	}
	return slices.Sorted(slices.Values(described))
}

// awaitAttempts waits until Jaeger has exactly these attempts in a trace, and returns it.
func awaitAttempts(t *testing.T, jaeger string, id traceID, wanted ...string) (found trace) {
	t.Helper()
	slices.Sort(wanted)
	systest.Await(t, func() error {
		answer, err := harness.Call[struct{ Data []trace }](t.Context(), harness.Client{URL: jaeger}, http.MethodGet, "/api/traces/"+string(id), nil)
		if err != nil {
			return err
		}
		if found = answer.Data[0]; !slices.Equal(wanted, found.attempts()) {
			return fmt.Errorf("the trace has %q, not %q", found.attempts(), wanted)
		}
		return nil
	})
	return found
}

// startJaeger returns the URLs of its API, and of OTLP by protocol.
func startJaeger(t *testing.T) (query string, otlp map[string]string) {
	t.Helper()
	var ports harness.Ports
	t.Cleanup(ports.Release)
	args, urls := []string{"jaeger", "--collector.otlp.enabled"}, map[string]string{}
	// Each of these would else listen on every address.
	for _, listener := range []string{
		"query.http-server.", "query.grpc-server.", "collector.otlp.http.", "collector.otlp.grpc.",
		"collector.http-server.", "collector.grpc-server.", "admin.http.", "http-server.",
		"processor.jaeger-binary.server-", "processor.jaeger-compact.server-", "processor.zipkin-compact.server-",
	} {
		address := "127.0.0.1:0"
		if strings.HasSuffix(listener, ".") {
			address = ports.Reserve().String()
		}
		args, urls[listener] = append(args, "--"+listener+"host-port="+address), "http://"+address
	}
	startServer(t, args...)
	systest.Await(t, func() error {
		_, err := harness.Call[any](t.Context(), harness.Client{URL: urls["admin.http."]}, http.MethodGet, "/", nil)
		return err
	})
	return urls["query.http-server."], map[string]string{"http/protobuf": urls["collector.otlp.http."], "grpc": urls["collector.otlp.grpc."]}
}

func TestTracingRunsFromProducerToEveryAttempt(t *testing.T) {
	t.Parallel()
	jaeger, otlp := startJaeger(t)
	for protocol, endpoint := range otlp {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			testTracing(t, jaeger, systest.Start(t, harness.Config{RetrySpeedup: 100, Env: []string{
				"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol,
				"OTEL_METRICS_EXPORTER=none", "OTEL_BSP_SCHEDULE_DELAY=50",
			}}))
		})
	}
}

func testTracing(t *testing.T, jaeger string, s *systest.System) {
	t.Helper()
	acme, healthy, failing := s.Tenant("acme"), s.Receiver(), s.Receiver()
	failing.Answer(harness.Statuses(500, 503, 200))
	const urlToken = "token-in-the-url"
	first := acme.Webhook(healthy.URL + "?token=" + urlToken)
	second := acme.Webhook(failing.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"1s", "1m"}}})

	// Fan-out finds all events at once, so that they travel in one message from there.
	require.NoError(t, s.Fanouts[0].Stop())
	paths := map[traceID]string{}
	unsampled := newTraceID()
	s.NATS().Send("hookline.events.acme.live.a.b", `{"data":{}}`, "traceparent", strings.TrimSuffix(unsampled.parent(), "1")+"0")
	for range 2 {
		overNATS, overHTTP, inBatch := newTraceID(), newTraceID(), newTraceID()
		s.NATS().Send("hookline.events.acme.live.a.b", `{"data":{}}`, "traceparent", overNATS.parent(), "baggage", "user=ann")
		acme.WithHeader("traceparent", overHTTP.parent()).WithHeader("baggage", "user=ann").Publish("a.b", "{}")
		s.API().WithHeader("traceparent", inBatch.parent()).Must(http.MethodPost, "/v1/event-batches",
			`{"events":[{"tenant":"acme","type":"a.b","testMode":false,"data":{}}]}`)
		maps.Copy(paths, map[traceID]string{
			overNATS: "fanout dispatcher ", overHTTP: "registry fanout dispatcher ", inBatch: "registry fanout dispatcher ",
		})
	}
	s.Up(s.Fanouts[0])

	// The last retry is made by another process than the first attempt.
	failing.Await(len(paths) + 1)
	require.NoError(t, s.Dispatchers[0].Stop())
	s.Up(s.Dispatchers[0])

	for id, path := range paths {
		found := awaitAttempts(t, jaeger, id,
			path+first.ID+" #1 200", path+second.ID+" #1 500", path+second.ID+" #2 503", path+second.ID+" #3 200")
		assert.NotContains(t, fmt.Sprint(found), urlToken)
		assert.Contains(t, s.Dispatchers[0].Log(), `"trace_id":"`+string(id)+`"`)
	}
	for _, delivery := range awaitDeliveries(acme, second, "succeeded", len(paths)+1) {
		attempts := *systest.Call[api.Delivery](acme, http.MethodGet, "/v1/deliveries/"+delivery.ID, nil).Attempts
		require.Len(t, attempts, 3)
		id := traceID(api.Value(attempts[2].TraceID, ""))
		assert.True(t, paths[id] != "" || id == unsampled, "history has the unknown trace %q", id)
	}

	// A stop sends the last spans.
	for _, p := range s.Services() {
		require.NoError(t, p.Stop())
	}
	answer := systest.NewAPI(t, harness.Client{URL: jaeger}).Do(http.MethodGet, "/api/traces/"+string(unsampled), nil)
	assert.Equal(t, http.StatusNotFound, answer.Status, "a trace that its producer did not sample")
	for _, request := range slices.Concat(healthy.Requests(), failing.Requests()) {
		for _, header := range []string{"traceparent", "tracestate", "baggage"} {
			assert.Empty(t, request.Header.Get(header), header)
		}
	}
}
