package rule

import (
	"bytes"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookline-dev/hookline/pkg/strictjson"
)

// object is a JSON object. Unlike CEL's own maps it is always walked in the same order,
// so that a filter gives the same result, at the same cost, each time that it judges an event.
type object struct {
	traits.Mapper
	names  traits.Lister
	weight uint64
}

func (o *object) Iterator() traits.Iterator { return o.names.Iterator() }

// array is a JSON array.
type array struct {
	traits.Lister
	weight uint64
}

// parse returns valid JSON as CEL's values.
func parse(text []byte) ref.Val {
	value, err := readValue(jsontext.NewDecoder(bytes.NewBuffer(text), strictjson.AnyJSON))
	if err != nil {
		return types.WrapErr(err)
	}
	return value
}

func readValue(d *jsontext.Decoder) (ref.Val, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readObject(d)
	case '[':
		return readArray(d)
	case '"':
		return types.String(token.String()), nil
	case '0':
		return number(token.String()), nil
	case 'n':
		return types.NullValue, nil
	default:
		return types.Bool(token.Bool()), nil
	}
}

// number keeps every digit of an integer that fits in 64 bits, which a double would not.
func number(text string) ref.Val {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(i)
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(u)
	}
	f, _ := strconv.ParseFloat(text, 64) // What is out of range is an infinity.
	return types.Double(f)
}

func readObject(d *jsontext.Decoder) (ref.Val, error) {
	var names []string
	o, members := &object{weight: 1}, map[string]any{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String()
		value, err := readValue(d)
		if err != nil {
			return nil, err
		}
		if members[name] == nil {
			names = append(names, name)
		}
		members[name] = value
		o.weight += textWeight(len(name)) + weigh(value)
	}
	o.Mapper, o.names = types.NewStringInterfaceMap(types.DefaultTypeAdapter, members), types.NewStringList(types.DefaultTypeAdapter, names)
	_, err := d.ReadToken()
	return o, err
}

func readArray(d *jsontext.Decoder) (ref.Val, error) {
	var elements []ref.Val
	a := &array{weight: 1}
	for d.PeekKind() != ']' {
		element, err := readValue(d)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
		a.weight += weigh(element)
	}
	a.Lister = types.NewRefValList(types.DefaultTypeAdapter, elements)
	_, err := d.ReadToken()
	return a, err
}
