version: "2"
run:
  build-tags: [brokers, shared]
linters:
  default: standard
  enable: [bodyclose, errorlint, ginkgolinter, gocritic, misspell, nilerr, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        text: dot-imports
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
formatters:
  enable: [gofmt]
