VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist

.PHONY: dist
dist: ## Build release archives and their checksums in dist/
	deploy/dist.sh '$(DIST)' '$(VERSION)' $(PLATFORMS)

# suite runs the tests that have the build tag "deploy" and a name that starts with Test$(1).
suite = go test -tags=deploy -run='^Test($(1))' -v $(E2E_FLAGS) -timeout=20m ./services/e2e/deployment

.PHONY: test-deploy
test-deploy: test-alerts test-tracing test-helm test-dist test-compose ## Run the five suites below

.PHONY: test-alerts
test-alerts: postgres $(TOOLS)/prometheus ## Test the alerts and the dashboard with Prometheus
	promtool test rules deploy/prometheus/alerts_test.yml
	$(call suite,Monitoring)

.PHONY: test-tracing
test-tracing: postgres $(TOOLS)/jaeger ## Test tracing against Jaeger
	$(call suite,Tracing)

.PHONY: test-helm
test-helm: postgres $(TOOLS)/helm ## Lint, render and decode the Helm chart, and run what it describes
	$(call suite,Helm)

.PHONY: test-dist
test-dist: postgres ## Run the binary from a release archive, and from go install
	$(call suite,Dist)

.PHONY: test-compose
test-compose: postgres $(TOOLS)/prometheus $(TOOLS)/jaeger ## Run docker-compose.yml, on stand-ins for images that cannot be pulled
	$(call suite,Compose)

# These tools are large and do little work here, so they are compiled as quickly as can be.
build-tool = CGO_ENABLED=0 GOWORK=off GOGC=400 go -C $(<D) build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w'

$(TOOLS)/helm: deploy/tools/kubernetes/go.mod deploy/tools/kubernetes/main.go
	$(build-tool) -o $(TOOLS)/ . helm.sh/helm/v4/cmd/helm
	@touch $@

$(TOOLS)/jaeger: deploy/tools/jaeger/go.mod
	$(build-tool) -o $@ github.com/jaegertracing/jaeger/cmd/all-in-one
	@touch $@

# Debian's package is only unpacked, since installing it would start a server on every address.
$(TOOLS)/prometheus:
	@mkdir -p $(TOOLS)
	if command -v prometheus promtool >/dev/null; then ln -s $$(command -v prometheus promtool) $(TOOLS); \
	else deploy/tools/unpack.sh prometheus $(TOOLS) prometheus promtool; fi
