// Package proto holds Hookline's contracts, and gives the OpenAPI document to the service that serves it.
package proto

import _ "embed"

// OpenAPI describes the HTTP API, in YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte
