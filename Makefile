SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH):/usr/sbin

# These are a release's settings, so that tests, builds and releases share one compilation.
export CGO_ENABLED ?= 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

# Each tool is installed on its own, so that its dependencies stay out of go.mod.
buf           := github.com/bufbuild/buf/cmd/buf@v1.75.0
golangci-lint := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
oapi-codegen  := github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0
protoc-gen-go := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
sqlc          := github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1
templ         := github.com/a-h/templ/cmd/templ@v0.3.1118

# tool names the mark that a tool's present version is installed.
tool = $(foreach name,$(1),$(TOOLS)/.$(name)@$(lastword $(subst @, ,$($(name)))))

MODULES = $(shell go list -m -f '{{.Dir}}')
E2E := ./services/e2e/...
# The end-to-end tests mostly wait, so more of them than there are cores run at once.
E2E_FLAGS := -count=1 -parallel=4

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/hookline
	GOWORK=off go build -o bin/hookline ./services/hookline

.PHONY: run
run: build postgres ## Run everything on this machine; pass flags as ARGS
	@exec bin/hookline dev $(ARGS)

.PHONY: test
test: test-packages test-e2e ## Run the package tests and the end-to-end tests

.PHONY: test-packages
test-packages: postgres ## Run the package tests
	go test $$(go list work | grep -v /services/e2e)

.PHONY: test-e2e
test-e2e: postgres ## Run the end-to-end tests on the built binary
	go test $(E2E_FLAGS) $(E2E)

.PHONY: test-race
test-race: postgres ## Run the package tests under the race detector
	CGO_ENABLED=1 go test -race $$(go list work | grep -v /services/e2e)

.PHONY: test-interop
test-interop: postgres ## Test against nginx, OpenSSL, Python and Node, installing them if need be
	@scripts/need nginx openssl python3 node
	go test -tags=interop -run=Interop $(E2E_FLAGS) $(E2E)

.PHONY: bench
bench: postgres ## Run the benchmark, alone on the machine; pass flags as ARGS
	go run ./services/e2e/bench $(ARGS)

.PHONY: chaos
chaos: postgres ## Run load on a cluster under 100 faults, and check every delivery; pass flags as ARGS
	go run ./services/e2e/chaos $(ARGS)

.PHONY: test-chaos
test-chaos: postgres ## Make a short fault run, and see the checker find a planted loss
	go run ./services/e2e/chaos -faults 8 -events 0 -rate 200 -database-down 5s -max-outage 1m \
		-only 'kill -9 the NATS leader|cut off a|everything|PostgreSQL|storage|rolling|pause a dispatcher'
	{ go run ./services/e2e/chaos -faults 0 -events 0 -rate 200 -plant-loss 2>&1 || true; } | grep 'lost: [1-9]'

.PHONY: test-browser
test-browser: postgres ## Test the portal and the console in Chromium, installing it if need be
	@scripts/need chromium
	go test -tags=browser -count=1 -parallel=2 ./services/e2e/browser

.PHONY: generate
generate: $(call tool,buf oapi-codegen protoc-gen-go sqlc templ) ## Regenerate code and docs/settings.md
	go generate work

.PHONY: lint
lint: $(call tool,buf golangci-lint) ## Lint the Go code and the protobuf files
	go vet -tags=browser,interop,deploy work
	golangci-lint run $(addsuffix /...,$(MODULES))
	buf lint proto

.PHONY: fmt
fmt: $(call tool,golangci-lint) ## Format the Go code
	golangci-lint fmt $(addsuffix /...,$(MODULES))

.PHONY: tidy
tidy: ## Tidy each module's go.mod
	for module in $(MODULES); do go -C "$$module" mod tidy; done

.PHONY: check-generated
check-generated: ## Fail if generate or tidy would change a file
	@scripts/unchanged $(MAKE) generate tidy

.PHONY: postgres
postgres:
	@scripts/need postgres

$(TOOLS)/.%:
	env -u CGO_ENABLED GOBIN=$(TOOLS) go install $($(firstword $(subst @, ,$*)))
	@rm -f $(TOOLS)/.$(firstword $(subst @, ,$*))@* && touch $@

include deploy/deploy.mk
