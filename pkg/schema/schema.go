// Package schema checks events' data against the JSON Schemas of the catalogue. Its errors are problems.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// MaxBytes is the size limit of a schema.
const MaxBytes = 64 << 10

const (
	location = "hookline:///schema"
	// The validator's arithmetic is exact, so 1e999999 would take it long, and a larger number would crash it.
	maxNumberBytes    = 400
	maxExponentDigits = 3

	shownFaults   = 3
	maxFaultBytes = 250
)

var errHugeNumber = errors.New("has a number of too many digits for a schema to judge")

// Schema is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile reads a schema, of draft 2020-12 unless its $schema names another. Its error names field.
func Compile(field string, text []byte) (*Schema, error) {
	if len(text) > MaxBytes {
		return nil, problem.OverLimit(field, "is larger than %d KiB", MaxBytes>>10)
	}
	document, err := decode(text)
	if err != nil {
		return nil, problem.Invalid(field, "%v", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// With no loader, a reference reaches neither the network nor a file.
	compiler.UseLoader(nil)
	s := &Schema{}
	if err = compiler.AddResource(location, document); err == nil {
		s.compiled, err = compiler.Compile(location)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, problem.Invalid(field, "refers to %.200q, but references are never fetched: put what it needs under $defs",
			strings.TrimPrefix(outside.URL, "hookline:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = invalid.Err
	}
	if err != nil {
		return nil, problem.Invalid(field, "is not a valid JSON Schema: %s", describe(err))
	}
	return s, nil
}

// Faults returns the first ways in which valid JSON breaks the schema, or "".
func (s *Schema) Faults(data []byte) string {
	value, err := decode(data)
	if err == nil {
		err = s.compiled.Validate(value)
	}
	if err == nil {
		return ""
	}
	return describe(err)
}

// Enforcer refuses the data of one type that breaks its schema. A nil one refuses nothing. It is safe for concurrent use.
type Enforcer struct {
	eventType string
	schema    func() (*Schema, error)
}

// Enforce returns nil if there is no schema. Otherwise that is compiled when the first event needs it.
func Enforce(eventType string, text []byte) *Enforcer {
	if len(text) == 0 {
		return nil
	}
	return &Enforcer{eventType, sync.OnceValues(func() (*Schema, error) { return Compile("the schema of "+eventType, text) })}
}

// Check refuses data that breaks the schema.
func (e *Enforcer) Check(data []byte) error {
	if e == nil {
		return nil
	}
	s, err := e.schema()
	if err != nil {
		return err
	}
	if faults := s.Faults(data); faults != "" {
		return problem.New(http.StatusUnprocessableEntity, "schema_violation", "breaks the schema of %s: %s", e.eventType, faults).At("data")
	}
	return nil
}

func decode(text []byte) (any, error) {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil && hasHugeNumber(value) {
		return nil, errHugeNumber
	}
	return value, err
}

func hasHugeNumber(value any) bool {
	switch v := value.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		return len(v) > maxNumberBytes || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits
	case []any:
		return slices.ContainsFunc(v, hasHugeNumber)
	case map[string]any:
		for _, member := range v {
			if hasHugeNumber(member) {
				return true
			}
		}
	}
	return false
}

func describe(err error) string {
	var faults []string
	if tree, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		faults = slices.Compact(slices.Sorted(slices.Values(leaves(nil, tree))))
	} else {
		faults = []string{strings.ReplaceAll(err.Error(), location, "")}
	}
	faults = faults[:min(len(faults), shownFaults)]
	for i, fault := range faults {
		faults[i] = strings.ToValidUTF8(fault[:min(len(fault), maxFaultBytes)], "")
	}
	return strings.Join(faults, "; ")
}

func leaves(faults []string, tree *jsonschema.ValidationError) []string {
	if len(tree.Causes) == 0 {
		return append(faults, strings.TrimPrefix(tree.Error(), "at '': "))
	}
	for _, cause := range tree.Causes {
		faults = leaves(faults, cause)
	}
	return faults
}
