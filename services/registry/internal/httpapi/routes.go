package httpapi

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
)

// routeKey has the path as Echo writes it.
type routeKey struct{ method, path string }

// route is what admitting a request needs to know of its operation.
type route struct {
	audience audience
	// query names the parameters that it takes.
	query []string
}

type audience int

const (
	forOperators audience = iota
	// forOperatorsByTenant is for the lists that an operator may confine to a tenant.
	forOperatorsByTenant
	forTenants
	forProducers
	forAnyKey
)

// tenantCollections start the paths on which a caller acts for a tenant.
var tenantCollections = []string{"webhooks", "replays", "events", "deliveries", "attempts", "portal-links"}

type parameter struct {
	Ref  string `json:"$ref"`
	Name string `json:"name"`
	In   string `json:"in"`
}

// readRoutes takes the routes from the OpenAPI document, so that they are written down once.
func readRoutes(document []byte) (map[routeKey]route, error) {
	var spec struct {
		Paths      map[string]map[string]json.RawMessage `json:"paths"`
		Components struct {
			Parameters map[string]parameter `json:"parameters"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &spec); err != nil {
		return nil, fmt.Errorf("read the OpenAPI document: %w", err)
	}
	routes := map[routeKey]route{}
	for template, operations := range spec.Paths {
		delete(operations, "parameters")
		for method, text := range operations {
			var operation struct {
				Tags       []string    `json:"tags"`
				Parameters []parameter `json:"parameters"`
			}
			if err := json.Unmarshal(text, &operation); err != nil {
				return nil, fmt.Errorf("read %s %s in the OpenAPI document: %w", method, template, err)
			}
			r := route{audience: audienceOf(method, template, operation.Tags)}
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = spec.Components.Parameters[path.Base(p.Ref)]
				}
				if p.In == "query" {
					r.query = append(r.query, p.Name)
				}
			}
			routes[routeKey{strings.ToUpper(method), strings.NewReplacer("{", ":", "}", "").Replace(template)}] = r
		}
	}
	return routes, nil
}

func audienceOf(method, template string, tags []string) audience {
	collection, _, _ := strings.Cut(strings.TrimPrefix(template, "/v1/"), "/")
	switch {
	case slices.Contains(tags, "publishing"):
		return forProducers
	case slices.Contains(tags, "catalogue") && method == "get":
		return forAnyKey
	case slices.Contains(tenantCollections, collection):
		return forTenants
	case collection == "dead-letters" || collection == "audit-log":
		return forOperatorsByTenant
	default:
		return forOperators
	}
}
