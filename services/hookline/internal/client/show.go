package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/strictjson"
)

// show prints the answer of a call: as it came for --json, and else one field a line.
func (s *session) show(response *http.Response, err error) error {
	a, err := read[json.RawMessage](response, err)
	if err != nil {
		return err
	}
	if !s.printedJSON(a.raw) {
		s.out.Table(fieldsOf("", a.value))
	}
	if key := secretIn(a.raw); key != "" && !s.json {
		s.notes.Printf("Keep the %v now: it cannot be read again.\n", key)
	}
	return nil
}

func secretIn(object []byte) string {
	var found struct{ Key, Secret string }
	_ = json.Unmarshal(object, &found) // An answer of another shape has neither.
	switch {
	case found.Key != "":
		return "key"
	case found.Secret != "":
		return "secret"
	default:
		return ""
	}
}

// confirm returns what reports a call that has no answer.
func (s *session) confirm(format string, args ...any) func(*http.Response, error) error {
	return func(response *http.Response, err error) error {
		if _, err = read[any](response, err); err == nil && !s.json {
			s.out.Printf(format+"\n", args...)
		}
		return err
	}
}

// printedJSON prints raw if --json was given. It passes through no encoder, so event data stays as published.
func (s *session) printedJSON(raw []byte) bool {
	if s.json {
		s.out.Exact(slices.Concat(bytes.TrimSpace(raw), []byte("\n")))
	}
	return s.json
}

// fieldsOf flattens a JSON value into rows of a path and a text. Event data stays in one piece.
func fieldsOf(path string, value []byte) (rows [][]any) {
	var text string
	var words []string
	// The value has been parsed before, so walking it does not fail.
	switch {
	case path == "data" || path == "retry.waits" && string(value) == emptyList:
		return [][]any{{path, string(value)}}
	case value[0] == '{':
		_ = strictjson.Members(value, func(name string, member []byte) error {
			rows = append(rows, fieldsOf(strings.TrimPrefix(path+"."+name, "."), member)...)
			return nil
		})
		return rows
	case json.Unmarshal(value, &text) == nil:
		return [][]any{{path, text}}
	case json.Unmarshal(value, &words) == nil:
		return [][]any{{path, words}}
	case value[0] == '[':
		index := 0
		_ = strictjson.Elements(path, value, func(element []byte) error {
			rows = append(rows, fieldsOf(fmt.Sprintf("%s[%d]", path, index), element)...)
			index++
			return nil
		})
		return rows
	default:
		return [][]any{{path, string(value)}}
	}
}

// outcome says in a few words how an attempt went.
func outcome(statusCode *int, failure *api.AttemptError) string {
	switch {
	case statusCode != nil:
		return strings.TrimSpace(fmt.Sprint(*statusCode, " ", http.StatusText(*statusCode)))
	case failure != nil:
		return failure.Kind + ": " + failure.Message
	default:
		return ""
	}
}

func took(a api.Attempt) string {
	return time.Duration(a.DurationMs * float64(time.Millisecond)).Round(100 * time.Microsecond).String()
}
