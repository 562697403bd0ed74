// Package deployment tests what deploy/ ships. The tests that need more than PostgreSQL have the build tag "deploy",
// and their targets in deploy/deploy.mk install what they need.
package deployment
