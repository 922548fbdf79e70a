version: "2"

run:
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [coupond]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign

  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # Counters are floats that hold whole numbers, and assert is a fair
      # choice for an error that later lines do not depend on.
      disable: [float-compare, require-error]
    depguard:
      rules:
        issuance:
          files: ["**/issuance/*.go", "!$test"]
          deny:
            - pkg: coupond/
              desc: imports point toward issuance, which imports nothing of ours
        gin:
          files: ["$all", "!**/internal/api/**", "!**/test/bench/**"]
          deny:
            - pkg: github.com/gin-gonic/gin
              desc: HTTP routing belongs to internal/api
        sarama:
          files: ["$all", "!$test", "!**/queue/kafka/**", "!**/test/testbed/**"]
          deny:
            - pkg: github.com/IBM/sarama
              desc: Kafka belongs to queue/kafka
        # Everything outside these folders may end up in cmd/coupond.
        product:
          files: ["$all", "!$test", "!**/cmd/couponbench/**", "!**/cmd/devstack/**", "!**/test/**"]
          deny:
            - pkg: coupond/test/
              desc: coupond never links tests or benchmarks

  exclusions:
    presets: [std-error-handling]
    rules:
      # Interface methods and enumerations explain themselves; a package does not.
      - linters: [revive]
        text: "^exported: exported (method|const)"
