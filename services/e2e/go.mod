module github.com/hookline-dev/hookline/services/e2e

go 1.26.0

tool github.com/nats-io/nats-server/v2

require (
	github.com/hookline-dev/hookline v0.0.0
	github.com/hookline-dev/hookline/pkg/sdk v0.0.0
	github.com/nats-io/nats-server/v2 v2.15.3
)

require (
	github.com/chromedp/cdproto v0.160.1 // indirect
	github.com/chromedp/chromedp v0.24.0 // indirect
	github.com/cloudevents/sdk-go/v2 v2.16.2 // indirect
	github.com/go-json-experiment/json v1.27.2 // indirect
	github.com/json-iterator/go v1.1.12 // indirect
	github.com/modern-go/concurrent v0.0.0-20180306012644-bacd9c7ef1dd // indirect
	github.com/modern-go/reflect2 v1.0.2 // indirect
	go.uber.org/multierr v1.11.0 // indirect
	go.uber.org/zap v1.27.0 // indirect
)

replace github.com/hookline-dev/hookline => ../..

replace github.com/hookline-dev/hookline/pkg/sdk => ../../pkg/sdk
