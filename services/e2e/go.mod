module github.com/hookline-dev/hookline/services/e2e

go 1.26.0

tool github.com/nats-io/nats-server/v2

require (
	github.com/hookline-dev/hookline v0.0.0
	github.com/hookline-dev/hookline/pkg/sdk v0.0.0
	github.com/nats-io/nats-server/v2 v2.15.3
)

replace github.com/hookline-dev/hookline => ../..

replace github.com/hookline-dev/hookline/pkg/sdk => ../../pkg/sdk
