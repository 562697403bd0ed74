package client

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

const (
	fieldsAnnotation = "fields"
	fieldsHelp       = `Lists are separated by commas, and '[]' is the empty one. FIELD= restores the default.
FIELD=@FILE reads the value from a file, which keeps a secret off the command line; write @@ for a leading @.
@FILE alone reads fields from a JSON object.`
	emptyList = "[]"
)

// fields are the paths in a request body, such as "auth.type", with their types. A path that ends in a dot
// takes any name after it. They come from the generated types, so a new field of the API needs no code here.
type fields map[string]reflect.Type

func fieldsFor[T any]() fields {
	found := fields{}
	found.add("", reflect.TypeFor[T]())
	return found
}

func (f fields) add(prefix string, object reflect.Type) {
	for field := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		kind := field.Type
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		switch {
		case isText(kind):
			f[prefix+name] = reflect.TypeFor[string]()
		case kind.Kind() == reflect.Struct:
			f.add(prefix+name+".", kind)
		case kind.Kind() == reflect.Map:
			f[prefix+name+"."] = kind.Elem()
		default:
			f[prefix+name] = kind
		}
	}
}

func isText(kind reflect.Type) bool {
	return kind.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// describe adds the fields to a command's help and completion.
func (f fields) describe(cmd *cobra.Command, example string) *cobra.Command {
	var names, offers []string
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if strings.HasSuffix(path, ".") {
			names, offers = append(names, path+"NAME"), append(offers, path)
		} else {
			names, offers = append(names, path), append(offers, path+"=")
		}
	}
	cmd.Long = cmd.Short + ".\n\nFields:\n"
	for line := range slices.Chunk(names, 6) {
		cmd.Long += "  " + strings.Join(line, "  ") + "\n"
	}
	cmd.Long += "\n" + fieldsHelp
	cmd.Example, cmd.Annotations = example, map[string]string{fieldsAnnotation: strings.Join(offers, " ")}
	return cmd
}

// body lays FIELD=VALUE and @FILE arguments over object, and returns it as JSON.
func (f fields) body(object map[string]any, args []string) (*bytes.Reader, error) {
	for _, arg := range args {
		if err := f.apply(object, arg); err != nil {
			// The value is left out, since it may be a secret.
			name, _, _ := strings.Cut(arg, "=")
			return nil, exit.Errorf(exit.Invalid, "%s: %w", name, err)
		}
	}
	content, err := json.Marshal(object)
	return bytes.NewReader(content), err
}

func (f fields) apply(object map[string]any, arg string) error {
	if file, found := strings.CutPrefix(arg, "@"); found {
		return readObject(file, object)
	}
	path, text, found := strings.Cut(arg, "=")
	if !found {
		return errors.New("is neither FIELD=VALUE nor @FILE")
	}
	parent, name, nested := strings.Cut(path, ".")
	value, err := f.parse(path, parent, text)
	if err != nil {
		return err
	}
	if !nested {
		object[path] = value
		return nil
	}
	inner, ok := object[parent].(map[string]any)
	if !ok {
		inner = map[string]any{}
		object[parent] = inner
	}
	inner[name] = value
	return nil
}

func readObject(file string, into map[string]any) error {
	text, err := setting.ReadFile(file)
	if err != nil {
		return err
	}
	var object map[string]any
	err = strictjson.Decode([]byte(text), &object)
	maps.Copy(into, object)
	return err
}

func (f fields) parse(path, parent, text string) (any, error) {
	kind := f[path]
	if kind == nil && path != parent {
		kind = f[parent+"."]
	}
	switch {
	case text == "":
		return nil, nil
	case kind == nil:
		return nil, errors.New("there is no such field")
	case strings.HasPrefix(text, "@@"):
		text = text[1:]
	case strings.HasPrefix(text, "@"):
		var err error
		if text, err = setting.ReadFile(text[1:]); err != nil {
			return nil, err
		}
	}
	if err := strictjson.CheckUTF8([]byte(text)); err != nil {
		return nil, err
	}
	if kind == reflect.TypeFor[json.RawMessage]() {
		var value json.RawMessage
		err := json.Unmarshal([]byte(text), &value)
		return value, err
	}
	switch kind.Kind() {
	case reflect.String:
		return text, nil
	case reflect.Slice:
		return splitList(text), nil
	case reflect.Bool:
		if value, err := strconv.ParseBool(text); err == nil {
			return value, nil
		}
		return nil, fmt.Errorf("%q is neither true nor false", text)
	default:
		var number float64
		if json.Unmarshal([]byte(text), &number) != nil {
			return nil, fmt.Errorf("%q is not a number", text)
		}
		return number, nil
	}
}

func splitList(text string) []string {
	if text == emptyList {
		return []string{}
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}
