// Package wire holds the messages that the services exchange, generated from proto/,
// and the identifiers and packing rules that belong to their format.
package wire

//go:generate buf generate ../../proto --template ../../proto/buf.gen.yaml --output ../../proto
