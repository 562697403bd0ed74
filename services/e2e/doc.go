// Package e2e tests the built binary, with each service as a process of its own.
//
// Run it with -count=1: go test cannot see that the binary's source has changed.
package e2e
