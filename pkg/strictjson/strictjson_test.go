package strictjson_test

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"

	"github.com/hookline-dev/hookline/pkg/strictjson"
)

func FuzzDeeperAgreesWithADecoder(f *testing.F) {
	for _, seed := range []string{`{}`, `[[],[[]],{}]`, `{"[[[":"{{{"}`, `["]]",["}",[]]]`, `["\"[[",[]]`, `["\\",[[]]]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if !jsontext.Value(value).IsValid(strictjson.AnyJSON) {
			return
		}
		depth, d := 0, jsontext.NewDecoder(bytes.NewReader(value), strictjson.AnyJSON)
		for _, err := d.ReadToken(); err == nil; _, err = d.ReadToken() {
			depth = max(depth, d.StackDepth())
		}
		assert.False(t, strictjson.Deeper(value, depth))
		assert.True(t, strictjson.Deeper(value, depth-1))
	})
}
