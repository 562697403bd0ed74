// Package sdktest tests the SDK against the product's own streams, parser and signatures,
// which the SDK's module does not import.
package sdktest
