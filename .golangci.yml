version: "2"

run:
  relative-path-mode: gomod

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
  settings:
    # Imports point one way. Of this module, each folder may import only what it lists.
    # cmd, examples and integration may import all of it, and so may tests.
    depguard:
      rules:
        conf:
          files: ["${base-path}/conf/**", "!$test"]
          list-mode: lax
          deny: &module
            - pkg: github.com/gale/gale
              desc: imports point one way (see .golangci.yml)
          allow:
            - github.com/gale/gale/internal/conf
        thrift:
          files: ["${base-path}/thrift/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/server/connlimit
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
        topology:
          files: ["${base-path}/topology/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/topology
        multilang:
          files: ["${base-path}/multilang/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/multilang
            - github.com/gale/gale/topology
        worker:
          files: ["${base-path}/worker/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/worker
            - github.com/gale/gale/topology
            - github.com/gale/gale/multilang
        supervisor:
          files: ["${base-path}/supervisor/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/supervisor
            - github.com/gale/gale/internal/compat
        nimbus:
          files: ["${base-path}/nimbus/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/nimbus
            - github.com/gale/gale/internal/compat
        compat:
          files: ["${base-path}/compat/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/internal/compat
            - github.com/gale/gale/topology
        connector:
          files: ["${base-path}/connector/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/connector
            - github.com/gale/gale/topology
        # gale's own connectors use only what any other could, and two helpers that know nothing of the engine.
        connectors-use-the-kits:
          files: ["${base-path}/connector/*/**", "!${base-path}/connector/{source,sink,registry}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/connector
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/java/javahash
            - github.com/gale/gale/internal/backoff
        ui:
          files: ["${base-path}/ui/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal
            - github.com/gale/gale/ui

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
