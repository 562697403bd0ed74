package: httpapi
output: server.gen.go
generate:
  echo-server: true
additional-imports:
  - {package: github.com/hookline-dev/hookline/pkg/api, alias: .}
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
