// Package api holds the types and the client of the HTTP API, generated from proto/openapi.yaml.
package api

//go:generate oapi-codegen -config oapi-codegen.yaml ../../proto/openapi.yaml
