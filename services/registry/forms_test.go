package registry_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/registry/internal/idempotency"
)

// smallestForm returns the fields of the smallest webhook, after some that take precedence.
func smallestForm(fields ...string) []string {
	return append(fields, "url", "https://receiver.test/hooks", "profile", "standard", "eventTypes", "*")
}

func TestAFormThatIsSentAgainAfterA503ActsOnce(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	v := acme.portal("")
	s.fillStorage()
	refused := v.send("webhooks/new", smallestForm("nonce", v.open("webhooks/new").nonce())...).is(503)
	secret := v.send("webhooks/new", smallestForm("nonce", refused.nonce())...).is(200).secret()
	assert.Equal(t, secret, s.credentials(onlyWebhook(t, acme).ID).GetStandardWebhooks().GetSecret())
}

func TestALaterReloadShowsNoSecretAgain(t *testing.T) {
	t.Parallel()
	s, admin, acme := open(t)
	rotation := "webhooks/" + acme.create("").ID + "/rotate"
	for page, v := range map[string]visitor{"webhooks/new": acme.portal(""), rotation: acme.portal(""), "keys": admin.console()} {
		fields := smallestForm("role", "viewer", "nonce", v.open(page).nonce())
		secret := v.send(page, fields...).is(200).secret()
		assert.Equal(t, secret, v.send(page, fields...).is(200).secret(), page)
		s.backdateAnswers()
		assert.NotContains(t, v.send(page, fields...).is(200).text(), "shown only this once", page)
	}
}

// backdateAnswers moves the times in the answers that are kept for repeats years into the past.
func (s *site) backdateAnswers() {
	s.t.Helper()
	rows, _ := s.db.Query(s.t.Context(), `SELECT id, sealed_answer FROM idempotency_records`)
	records, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct{ ID, Sealed []byte }])
	require.NoError(s.t, err)
	for _, r := range records {
		plain, err := s.cfg.Keyring.Open(r.Sealed, r.ID)
		require.NoError(s.t, err)
		var kept struct {
			idempotency.Answer
			RequestHash []byte `json:"requestHash"`
		}
		require.NoError(s.t, json.Unmarshal(plain, &kept))
		kept.Body = regexp.MustCompile(`At":"\d{4}`).ReplaceAll(kept.Body, []byte(`At":"2000`))
		plain, err = json.Marshal(kept)
		require.NoError(s.t, err)
		s.exec(`UPDATE idempotency_records SET sealed_answer = $2 WHERE id = $1`, r.ID, s.cfg.Keyring.Seal(plain, r.ID))
	}
}

func TestAnHMACSecretKeepsItsSpaces(t *testing.T) {
	t.Parallel()
	s, _, acme := open(t)
	const first, second = " the first of two secrets ", "  the second of two secrets "
	v := acme.portal("")
	v.send("webhooks/new", smallestForm("auth.type", "hmac", "auth.secret", first)...).is(200)
	id := onlyWebhook(t, acme).ID
	assert.Equal(t, first, s.credentials(id).GetHmac().GetSecret())
	v.send("webhooks/"+id+"/rotate", "secret", second).is(200)
	assert.Equal(t, second, s.credentials(id).GetHmac().GetSecret())
}

func TestAFormThatNeedsTheClientSecretAgainShowsItsField(t *testing.T) {
	t.Parallel()
	_, _, acme := open(t)
	const blankKeepsIt = "Leave it blank to keep"
	v, edit := acme.portal(""), "webhooks/"+acme.create(oauth("https://tokens.test", `,"clientSecret":"s"`)).ID+"/edit"
	assert.Contains(t, v.open(edit).text(), blankKeepsIt)

	refused := v.send(edit, smallestForm("url", "https://elsewhere.test", "auth.type", "keep")...).is(422)
	assert.Contains(t, refused.errorAt("auth.clientSecret"), "again")
	assert.Equal(t, "oauth2", refused.find(`name="auth.type" value="(\w+)" checked`), "the fields of any other method are hidden")
	assert.NotContains(t, refused.text(), blankKeepsIt)
}
