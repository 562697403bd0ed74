package view

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/registry/internal/activity"
)

func FuzzHighlightChangesOnlySpacing(f *testing.F) {
	for _, seed := range []string{
		`{"zz":9007199254740993,"a":1.10,"s":"R&D <b> \u001B \"x\": \\","n":[null,-1e+3]}`, "not JSON \xff", "",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var shown bytes.Buffer
		for _, piece := range highlight(data) {
			shown.WriteString(piece.text)
		}
		require.LessOrEqual(t, shown.Len(), max(3*len(data), 12*maxIndented))
		var want, got bytes.Buffer
		if text := bytes.ToValidUTF8(data, []byte("\uFFFD")); json.Compact(&want, text) != nil {
			require.Equal(t, string(text), shown.String())
			return
		}
		require.NoError(t, json.Compact(&got, shown.Bytes()))
		require.Equal(t, want.String(), got.String())
	})
}

func TestOneFailureAmongManyIsSeen(t *testing.T) {
	t.Parallel()
	p := plotOf(activity.Series{Steps: []activity.Sums{{Succeeded: 299_999, Failed: 1}, {}}}, attempts)
	assert.Equal(t, "M0.11 100v-75.0h0.78V100z", p.bars(attempts))
	assert.Equal(t, "M0.11 100v-2.0h0.78V100z", p.bars(failures))
	assert.Equal(t, "99.9%", Share(299_999, 300_000))
}

func TestALineBreaksWhereNothingWasSent(t *testing.T) {
	t.Parallel()
	took := func(d time.Duration) activity.Sums { return activity.Sums{Succeeded: 1, TotalMicros: d.Microseconds()} }
	p := plotOf(activity.Series{Steps: []activity.Sums{took(time.Second), took(2 * time.Second), {}, took(time.Second)}}, latency)
	assert.Equal(t, "M0.5 50.0h0L1.5 0.0h0M3.5 50.0h0", p.line(latency))
}
