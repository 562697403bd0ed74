//go:build interop

package e2e_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// documentedCode returns the block in that language on the page for receivers.
func documentedCode(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/receivers.md")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(page), "```"+language+"\n")
	require.True(t, found)
	code, _, _ := strings.Cut(rest, "```")
	return code
}

// verification is a request as the programs in testdata/verify read it, and the right verdict.
type verification struct {
	HMAC    bool              `json:"hmac"`
	Secret  string            `json:"secret"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`

	name  string
	valid bool
}

// verificationsOf returns a delivered request, and changes of it that must not verify.
func verificationsOf(name, secret, wrongSecret string, r harness.Request) []verification {
	genuine := verification{HMAC: name == "hmac", Secret: secret, Headers: map[string]string{}, Body: r.Body, name: name, valid: true}
	for header := range r.Header {
		genuine.Headers[strings.ToLower(header)] = r.Header.Get(header)
	}
	all := []verification{genuine}
	for fault, change := range map[string]func(*verification){
		"another body":   func(v *verification) { v.Body = append(slices.Clone(v.Body), ' ') },
		"another secret": func(v *verification) { v.Secret = wrongSecret },
		"no headers":     func(v *verification) { clear(v.Headers) },
		"garbage": func(v *verification) {
			v.Headers["webhook-signature"], v.Headers["x-webhook-signature"] = "v1a,é v1", "é"
		},
	} {
		v := genuine
		v.Headers, v.name, v.valid = maps.Clone(v.Headers), name+" with "+fault, false
		change(&v)
		all = append(all, v)
	}
	return all
}

func TestInteropDocumentedVerificationCode(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	receiver := s.Receiver()

	client := s.Tenant("standard")
	former := client.Webhook(receiver.URL)
	current := rotateWebhook(client, former, harness.JSON{})
	request, stranger := deliverOne(client, receiver), signing.Generate(signing.HMACSHA256)
	symmetric := slices.Concat(verificationsOf("new", *current.Secret, stranger, request), verificationsOf("old", *former.Secret, stranger, request))

	key, err := signing.ParseKey(stranger)
	require.NoError(t, err)
	longAgo := strconv.FormatInt(time.Now().Add(-6*time.Minute).Unix(), 10)
	symmetric = append(symmetric, verification{name: "stale", Secret: stranger, Body: request.Body, Headers: map[string]string{
		"webhook-id": "id", "webhook-timestamp": longAgo, "webhook-signature": key.Sign("id", longAgo, request.Body),
	}})

	client = s.Tenant("hmac")
	client.Webhook(receiver.URL, enterprise(harness.JSON{"type": "hmac", "secret": " sécret "}))
	symmetric = append(symmetric, verificationsOf("hmac", " sécret ", "sécret", deliverOne(client, receiver))...)

	client = s.Tenant("ed25519")
	retired := client.Webhook(receiver.URL, harness.JSON{"auth": harness.JSON{"type": "standardWebhooks", "algorithm": "ed25519"}})
	publicKey := *rotateWebhook(client, retired, harness.JSON{"overlap": "0s"}).Auth.PublicKey
	all := slices.Concat(symmetric, verificationsOf("ed25519", publicKey, *retired.Auth.PublicKey, deliverOne(client, receiver)))

	for language, c := range map[string]struct {
		file, command string
		requests      []verification
	}{
		"go":     {"webhook.go", "go run main.go webhook.go", all},
		"python": {"webhook.py", "python3 main.py", symmetric},
		"js":     {"webhook.mjs", "node main.mjs", all},
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/verify")))
		code := strings.Replace(documentedCode(t, language), "package webhook", "package main", 1)
		require.NoError(t, os.WriteFile(filepath.Join(dir, c.file), []byte(code), 0o600))
		input, err := json.Marshal(c.requests)
		require.NoError(t, err)

		verdicts := strings.Fields(string(runProgram(t, dir, input, strings.Fields(c.command)...)))
		require.Len(t, verdicts, len(c.requests))
		for i, request := range c.requests {
			assert.Equal(t, strconv.FormatBool(request.valid), verdicts[i], "%s: %s", language, request.name)
		}
	}
}
