package catalogue

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/profile"
	"github.com/hookline-dev/hookline/pkg/wire"
	"github.com/hookline-dev/hookline/services/registry/internal/database/query"
)

type object = map[string]any

// AsyncAPI returns an AsyncAPI 3.0 document of what a webhook with a profile receives.
func (s *Service) AsyncAPI(ctx context.Context, p *profile.Profile) (any, error) {
	types, err := s.queries.EventTypesAfter(ctx, "", maxTypes)
	if err != nil {
		return nil, err
	}
	var version int64
	references, messages, schemas := object{}, object{}, object{}
	for _, t := range types {
		version = max(version, t.Version)
		references[t.Name], messages[t.Name] = reference("components/messages", t.Name), message(p, t)
		schemas[t.Name] = object{"type": "object"}
		if t.Schema != nil {
			document, err := jsonschema.UnmarshalJSON(bytes.NewReader(t.Schema))
			if err != nil {
				return nil, fmt.Errorf("read the schema of %s: %w", t.Name, err)
			}
			schemas[t.Name] = relocate(document, "#/components/schemas/"+t.Name)
		}
	}
	return object{
		"asyncapi":           "3.0.0",
		"info":               object{"title": "Webhooks", "version": fmt.Sprint(version), "description": "Profile: " + p.Name},
		"defaultContentType": "application/json",
		"channels":           object{"webhook": object{"address": nil, "description": "The URL of your webhook.", "messages": references}},
		"operations": object{"deliver": object{
			"action": "send", "channel": reference("channels", "webhook"), "bindings": object{"http": object{"method": "POST"}},
		}},
		"components": object{"messages": messages, "schemas": schemas},
	}, nil
}

func reference(place, name string) object { return object{"$ref": "#/" + place + "/" + name} }

func message(p *profile.Profile, t query.EventType) object {
	m := object{
		"name": t.Name,
		"headers": complete(object{
			"webhook-id":        object{"type": "string", "format": "uuid", "description": "The event's id, the same in every repeat."},
			"webhook-timestamp": object{"type": "string", "description": "When this attempt was made, in Unix seconds."},
		}),
		"payload": complete(p.BodySchema(t.Name, reference("components/schemas", t.Name))),
	}
	if t.Description != "" {
		m["description"] = t.Description
	}
	if t.Example != nil {
		const id = "00000000-0000-4000-8000-000000000000"
		e := &wire.Event{Id: id, Type: t.Name, TestMode: true, CreatedAt: timestamppb.New(t.UpdatedAt), Data: t.Example}
		m["examples"] = []object{{"payload": json.RawMessage(p.AppendBody(nil, e, id, "Example"))}}
	}
	return m
}

// complete returns the schema of an object that has all of these properties.
func complete(properties object) object {
	return object{"type": "object", "properties": properties, "required": slices.Sorted(maps.Keys(properties))}
}

// relocate makes a schema's pointers to its own parts hold at its place in the document.
// Under an $id they hold already.
func relocate(value any, place string) any {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			relocate(element, place)
		}
	case object:
		if _, own := v["$id"].(string); own {
			break
		}
		if target, _ := v["$ref"].(string); target == "#" || strings.HasPrefix(target, "#/") {
			v["$ref"] = place + target[1:]
		}
		for _, member := range v {
			relocate(member, place)
		}
	}
	return value
}
