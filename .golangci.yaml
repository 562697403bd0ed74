version: "2"

run:
  build-tags: [browser, interop, deploy]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - exptostd
    - forcetypeassert
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - lll
    - loggercheck
    - makezero
    - mirror
    - modernize
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - protogetter
    - reassign
    - revive
    - sloglint
    - testifylint
    - tparallel
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: log$, desc: use log/slog}
            - {pkg: math/rand$, desc: use math/rand/v2}
            - {pkg: github.com/pkg/errors, desc: use errors}
        shared-code:
          files: ["**/pkg/**"]
          deny:
            - {pkg: github.com/hookline-dev/hookline/services, desc: shared code knows no service}
        services:
          files: ["**/services/registry/**", "**/services/fanout/**", "**/services/dispatcher/**", "!$test"]
          deny:
            - {pkg: github.com/hookline-dev/hookline/services/registry$, desc: services talk only over NATS}
            - {pkg: github.com/hookline-dev/hookline/services/fanout$, desc: services talk only over NATS}
            - {pkg: github.com/hookline-dev/hookline/services/dispatcher$, desc: services talk only over NATS}
            - {pkg: go.opentelemetry.io/otel/sdk, desc: the binary sets up OpenTelemetry and services use its globals}
            - {pkg: github.com/spf13, desc: flags belong to the binary and a service takes a Config}
        database:
          files: ["**/services/fanout/**", "**/services/dispatcher/**"]
          deny:
            - {pkg: github.com/jackc/pgx, desc: only the registry touches PostgreSQL}
            - {pkg: database/sql, desc: only the registry touches PostgreSQL}
        secrets:
          files: ["**/services/fanout/**"]
          deny:
            - {pkg: github.com/hookline-dev/hookline/pkg/seal, desc: fan-out cannot open secrets}
        product:
          files: ["**/pkg/**", "**/services/**", "!**/services/e2e/**", "!**/pkg/sdk/**"]
          deny:
            - {pkg: github.com/hookline-dev/hookline/pkg/sdk, desc: the SDK is a module of its own}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G104 # errcheck does this.
        - G115 # It cannot see that sizes and counts are bounded where they enter.
        - G204 # Programs and paths come from the operator.
        - G304
        - G404 # Jitter needs no secure source; secrets use crypto/rand.
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [encoded-compare] # Event data must be equal byte for byte, not as JSON.
  exclusions:
    generated: strict
    rules:
      - linters: [errcheck]
        source: 'defer .*\.(Close|Rollback)\('
      - linters: [gosec, gocognit, noctx, containedctx, forcetypeassert, lll, unparam]
        path: _test\.go
      # Every response goes to one function, which closes it.
      - linters: [bodyclose]
        path: services/hookline/internal/client/
      - linters: [gosec]
        path: services/e2e/
      - linters: [lll]
        source: '^//go:generate |//nolint:'

formatters:
  enable: [gofumpt, gci]
  settings:
    gci:
      sections: [standard, default, prefix(github.com/hookline-dev/hookline)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
