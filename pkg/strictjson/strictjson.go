// Package strictjson reads the JSON that users send. Its errors are problems that name the field and the cause.
package strictjson

import (
	"bytes"
	"encoding"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// Decode reads a whole body into a struct. Names are case-sensitive, and an unknown or repeated one is an error.
func Decode(body []byte, into any) error {
	if err := CheckUTF8(body); err != nil {
		return err
	}
	return DecodeField("", TrimBOM(body), into)
}

// DecodeField is [Decode] for the value of one field, which its errors name.
func DecodeField(field string, value []byte, into any) error {
	return explain(field, json.Unmarshal(value, into, json.RejectUnknownMembers(true)))
}

// TrimBOM drops the byte-order mark that some editors write.
func TrimBOM(body []byte) []byte { return bytes.TrimPrefix(body, []byte("\uFEFF")) }

// CheckUTF8 refuses a body in any other encoding.
func CheckUTF8(body []byte) error {
	if utf8.Valid(body) {
		return nil
	}
	return problem.New(http.StatusBadRequest, "invalid_utf8", "the body is not valid UTF-8")
}

// Unknown reports a field that does not exist.
func Unknown(field string) error {
	return problem.New(http.StatusUnprocessableEntity, "unknown_field", "unknown field").At(clip(field))
}

// Members calls visit for each member of an object, with its value exactly as written and not copied.
// The values are checked only for syntax.
func Members(object []byte, visit func(name string, value []byte) error) error {
	var seen []string
	return walk("", object, '{', func(d *jsontext.Decoder) error {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		if slices.Contains(seen, name) {
			return problem.Invalid(clip(name), "is given twice")
		}
		seen = append(seen, name)
		value, err := readValue(d, object)
		if err != nil {
			return err
		}
		return visit(name, value)
	})
}

// Elements is [Members] for the array in a field.
func Elements(field string, array []byte, visit func(value []byte) error) error {
	return walk(field, array, '[', func(d *jsontext.Decoder) error {
		value, err := readValue(d, array)
		if err != nil {
			return err
		}
		return visit(value)
	})
}

// Deeper reports whether a valid value nests more than depth levels.
func Deeper(value []byte, depth int) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= depth {
		return false
	}
	// A decoder would take longer over this than it did to check the syntax.
	for i := 0; i < len(value) && depth >= 0; i++ {
		switch value[i] {
		case '{', '[':
			depth--
		case '}', ']':
			depth++
		case '"':
			for i++; i < len(value) && value[i] != '"'; i++ {
				if value[i] == '\\' {
					i++
				}
			}
		}
	}
	return depth < 0
}

// AnyJSON reads a payload. Repeated names and lone surrogates are legal JSON, and a payload is passed on as it is.
var AnyJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func walk(field string, text []byte, open jsontext.Kind, step func(*jsontext.Decoder) error) error {
	d, _ := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(d)
	d.Reset(bytes.NewBuffer(text), AnyJSON)

	first, err := d.ReadToken()
	if err != nil {
		return malformed(err)
	}
	if first.Kind() != open {
		return wrongType(field, map[jsontext.Kind]string{'{': "an object", '[': "an array"}[open])
	}
	for kind := d.PeekKind(); kind != '}' && kind != ']'; kind = d.PeekKind() {
		if err := step(d); err != nil {
			return explain(field, err)
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return malformed(err)
	}
	if len(bytes.Trim(text[d.InputOffset():], " \t\r\n")) > 0 {
		return malformed(errors.New("there is more after the first value"))
	}
	return nil
}

func readValue(d *jsontext.Decoder, text []byte) ([]byte, error) {
	value, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(d.InputOffset())
	return text[end-len(value) : end : end], nil
}

func explain(field string, err error) error {
	if err == nil || problem.From(err) != nil {
		return err
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return malformed(err)
	}
	field = strings.Trim(field+"."+strings.Join(slices.Collect(semantic.JSONPointer.Tokens()), "."), ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return Unknown(field)
	case semantic.Err != nil && semantic.JSONKind == '"' && isText(semantic.GoType):
		return problem.Invalid(clip(field), "%v", semantic.Err)
	default:
		return wrongType(field, describe(semantic.GoType))
	}
}

func malformed(err error) error {
	cause := strings.TrimPrefix(err.Error(), "jsontext: ")
	if errors.Is(err, io.EOF) {
		cause = "it is empty"
	}
	// The decoder has a limit of its own, and no error value for it.
	if strings.Contains(cause, "exceeded max depth") {
		return problem.OverLimit("", "the body is nested deeper than is allowed")
	}
	return problem.New(http.StatusBadRequest, "invalid_json", "the body is not valid JSON: %s", clip(cause))
}

func wrongType(field, want string) error {
	if field == "" {
		return problem.Invalid("", "the body must be %s", want)
	}
	return problem.Invalid(clip(field), "must be %s", want)
}

func isText(t reflect.Type) bool {
	return t != nil && reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func describe(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case isText(t) || t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// clip keeps a user's text in an error short and valid.
func clip(s string) string { return strings.ToValidUTF8(s[:min(len(s), 200)], "") }
