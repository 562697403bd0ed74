package rule

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// variables are what a filter sees of an event.
var variables = map[string]struct {
	kind *cel.Type
	of   func(*view) any
}{
	"data":              {dataType, (*view).data},
	"event.data":        {dataType, (*view).data},
	"event.id":          {cel.StringType, func(v *view) any { return v.event.GetId() }},
	"event.type":        {cel.StringType, func(v *view) any { return v.event.GetType() }},
	"event.testMode":    {cel.BoolType, func(v *view) any { return v.event.GetTestMode() }},
	"event.createdAt":   {cel.TimestampType, func(v *view) any { return v.event.GetCreatedAt().AsTime() }},
	"event.orderingKey": {cel.StringType, func(v *view) any { return v.event.GetOrderingKey() }},
	"event.scopes":      {cel.ListType(cel.StringType), func(v *view) any { return v.event.GetScopes() }},
	"event.user":        {cel.MapType(cel.StringType, cel.StringType), (*view).user},
}

var dataType = cel.MapType(cel.StringType, cel.DynType)

func variableNames() string { return strings.Join(slices.Sorted(maps.Keys(variables)), ", ") }

// view shows an event to filters. It parses the data when the first of them looks at it.
type view struct {
	event                  *wire.Event
	parsedData, parsedUser ref.Val
}

func (v *view) ResolveName(name string) (any, bool) {
	variable, known := variables[name]
	if !known {
		return nil, false
	}
	return variable.of(v), true
}

func (*view) Parent() interpreter.Activation { return nil }

func (v *view) data() any {
	if v.parsedData == nil {
		v.parsedData = parse(v.event.GetData())
	}
	return v.parsedData
}

func (v *view) user() any {
	if v.parsedUser == nil {
		var user api.User
		if given := v.event.GetUser(); given != nil {
			user = api.User{Email: given.Email, Name: given.Name}
		}
		text, err := json.Marshal(user)
		if err != nil {
			return types.WrapErr(err)
		}
		v.parsedUser = parse(text)
	}
	return v.parsedUser
}
