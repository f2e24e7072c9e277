version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - lll
    - misspell
    - nolintlint
    - unconvert
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    rules:
      # The line that an example must print cannot be wrapped.
      - path: example_test\.go$
        linters: [lll]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
