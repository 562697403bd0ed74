package schema_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/schema"
)

func TestEnforcerSaysWhereDataBreaksItsSchema(t *testing.T) {
	t.Parallel()
	enforcer := schema.Enforce("order.paid", []byte(`{"required":["id"], "$defs":{"id":{"type":"integer","maximum":9007199254740992}},
		"properties":{"id":{"$ref":"#/$defs/id"}, "tags":{"items":{"type":"string"}}}}`))
	require.NoError(t, enforcer.Check([]byte(`{"id":9007199254740992,"tags":["\u0000\ud800"],"other":1e400}`)))
	for data, want := range map[string]string{
		`{}`:                      "data: breaks the schema of order.paid: missing property 'id'",
		`{"id":9007199254740993}`: "at '/id': maximum",
		`{"id":1,"tags":["a",2]}`: "at '/tags/1': got number, want string",
		`{"id":1e99999999999}`:    "too many digits",
		`{"id":1,"tags":[` + strings.Repeat("1,", 1000) + `1]}`: "at '/tags/0'",
	} {
		err := enforcer.Check([]byte(data))
		require.ErrorContains(t, err, want)
		assert.Equal(t, "schema_violation", problem.From(err).Code)
		assert.Less(t, len(err.Error()), 1024)
	}
	assert.NoError(t, schema.Enforce("order.paid", nil).Check([]byte(`{}`)))
}

func TestCompileRefusesWhatIsNoSchema(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{"type":"text"}`:           "at '/type'",
		`[]`:                        "not a valid JSON Schema",
		`{"pattern":"("}`:           "at '/pattern'",
		`{"$ref":"#/$defs/gone"}`:   "not found",
		`{"maximum":1e99999999999}`: "too many digits",
		`{"title":"` + strings.Repeat("x", schema.MaxBytes) + `"}`: "64 KiB",
	} {
		_, err := schema.Compile("schema", []byte(text))
		require.ErrorContains(t, err, want)
		assert.Equal(t, "schema", problem.From(err).Field)
	}
	_, err := schema.Compile("schema", []byte(`{"$schema":"http://json-schema.org/draft-07/schema#","items":[{}]}`))
	require.NoError(t, err, "the drafts are built in")
}

func TestReferencesAreNeverFetched(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, os.WriteFile(file, []byte(`{}`), 0o600))
	for _, text := range []string{
		`{"$ref":"` + server.URL + `"}`, `{"$schema":"` + server.URL + `"}`, `{"$id":"` + server.URL + `/a","$ref":"b"}`,
		`{"$ref":"file://` + file + `"}`, `{"$ref":"` + file + `"}`,
	} {
		_, err := schema.Compile("schema", []byte(text))
		assert.ErrorContains(t, err, "never fetched", text)
	}
}
