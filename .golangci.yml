version: "2"

run:
  relative-path-mode: gomod
  build-tags: [corpus]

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
    # Imports point one way. Of this module, each folder may import only what it lists; a $ excludes the packages below one.
    # cmd and integration may import all of it, and so may tests.
    depguard:
      rules:
        conf:
          files: ["${base-path}/internal/conf/**", "!$test"]
          list-mode: lax
          deny: &module
            - pkg: github.com/gale/gale
              desc: imports point one way (see .golangci.yml)
          allow:
            - github.com/gale/gale/internal/conf
        backoff:
          files: ["${base-path}/internal/backoff/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
        # The model of a topology is below everything else, so it knows no wire format.
        model:
          files: ["${base-path}/internal/model/*.go", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/java/javahash
        # The data plane knows no Thrift struct, and nothing of the control plane.
        engine:
          files: ["${base-path}/internal/engine/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/engine
            - github.com/gale/gale/internal/model$
            - github.com/gale/gale/internal/java/javahash
        java:
          files: ["${base-path}/internal/java/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/java
            - github.com/gale/gale/internal/engine/value$
            - github.com/gale/gale/internal/model$
            - github.com/gale/gale/internal/thrift
        thrift:
          files: ["${base-path}/internal/thrift/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model$
            - github.com/gale/gale/internal/server/connlimit
            - github.com/gale/gale/internal/server/deadpeer
        contracts:
          files: ["${base-path}/internal/model/*/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/auth/token
            - github.com/gale/gale/internal/observe/logfile
        server:
          files: ["${base-path}/internal/server/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/server
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/observe/promtext
        # Logins read the secrets of worker tokens from the stored state.
        auth:
          files: ["${base-path}/internal/auth/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/server
            - github.com/gale/gale/internal/cluster$
            - github.com/gale/gale/internal/cluster/store
        cluster:
          files: ["${base-path}/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/java
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/engine/checkpoint
        observe:
          files: ["${base-path}/internal/observe/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/observe
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/server
            - github.com/gale/gale/internal/engine/deadletter
        drpc:
          files: ["${base-path}/internal/drpc/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/drpc
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/server
        compat:
          files: ["${base-path}/internal/compat/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/compat
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/java
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/observe/logfile
        # The clients may use every layer, but no daemon.
        client:
          files: ["${base-path}/client/**", "${base-path}/internal/client/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/client
            - github.com/gale/gale/internal
            - github.com/gale/gale/topology
            - github.com/gale/gale/connector/registry
            - github.com/gale/gale/worker$
        # Only the command knows flags, so that the work of its verbs can be tested without a command line.
        flags:
          files: ["$all", "!${base-path}/cmd/gale/*.go"]
          list-mode: lax
          deny:
            - pkg: github.com/urfave/cli
              desc: parse flags in cmd/gale, and pass plain values
        topology:
          files: ["${base-path}/topology/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/engine
            - github.com/gale/gale/internal/model$
            - github.com/gale/gale/internal/drpc/client
        multilang:
          files: ["${base-path}/multilang/**", "${base-path}/internal/multilang/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/multilang
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/engine
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/multilang
            - github.com/gale/gale/internal/python
        # A user's binary links this, so it takes no daemon's code along.
        worker:
          files: ["${base-path}/worker/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/worker
            - github.com/gale/gale/multilang
            - github.com/gale/gale/internal/multilang/managed
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/engine
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/java/javahash
            - github.com/gale/gale/internal/server/deadpeer
            - github.com/gale/gale/internal/cluster/nimbusfiles
            - github.com/gale/gale/internal/observe/stats
            - github.com/gale/gale/internal/observe/logfile
        # The daemons share only what is under internal/.
        supervisor:
          files: ["${base-path}/supervisor/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/supervisor
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/java
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/observe
            - github.com/gale/gale/internal/compat
            - github.com/gale/gale/internal/server
        # The supervisor's core reaches the kinds of worker only through workerruntime.Runtime.
        supervisor-core:
          files: ["${base-path}/supervisor/internal/**", "!${base-path}/supervisor/internal/{daemon,takeover}/**", "!${base-path}/supervisor/internal/workerruntime/*/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gale/gale/supervisor/internal/workerruntime/
              desc: add a method to workerruntime.Runtime
            - pkg: github.com/gale/gale/internal/java/jvm
              desc: add a method to workerruntime.Runtime
            - pkg: github.com/gale/gale/internal/compat/stockworker
              desc: add a method to workerruntime.Runtime
        nimbus:
          files: ["${base-path}/nimbus/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/nimbus
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/java
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/observe
            - github.com/gale/gale/internal/compat
            - github.com/gale/gale/internal/server
            - github.com/gale/gale/internal/engine/checkpoint
            - github.com/gale/gale/internal/engine/deadletter
        # The core of Nimbus does not ask which dialect it serves.
        dialect-neutral:
          files: ["${base-path}/nimbus/internal/{admission,leader,replica,rollout,scheduler}/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/gale/gale/internal/cluster/jstorm
              desc: &neutral put what differs behind cluster.Layout or dialect.Dialect
            - pkg: github.com/gale/gale/internal/thrift/jstorm
              desc: *neutral
        ui:
          files: ["${base-path}/ui/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/ui
            - github.com/gale/gale/internal/compat/plugins
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/thrift
            - github.com/gale/gale/internal/model
            - github.com/gale/gale/internal/cluster
            - github.com/gale/gale/internal/auth
            - github.com/gale/gale/internal/observe
            - github.com/gale/gale/internal/server
        connector-kits:
          files: ["${base-path}/connector/*.go", "${base-path}/connector/{source,sink,registry}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/connector
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/engine
            - github.com/gale/gale/internal/model$
        # gale's own connectors use the kits, as any other would, and no part of the engine.
        connectors:
          files: ["${base-path}/connector/*/**", "!${base-path}/connector/{source,sink,registry}/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/connector
            - github.com/gale/gale/topology
            - github.com/gale/gale/internal/backoff
            - github.com/gale/gale/internal/conf
            - github.com/gale/gale/internal/java/javahash
            - github.com/gale/gale/internal/auth/krb5
        # Users copy the examples, so those use only the public packages.
        examples:
          files: ["${base-path}/examples/**", "${base-path}/cmd/gale/internal/starter/goproject/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/gale/gale/client
            - github.com/gale/gale/connector
            - github.com/gale/gale/multilang
            - github.com/gale/gale/topology
            - github.com/gale/gale/worker

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
