# A spout and a bolt of one library. The test fills in LIBRARY, SPOUT, BOLT and SERIALIZER.
spouts:
  - id: LIBRARY-spout
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[sh, record.sh, LIBRARY-spout, SPOUT], [order, value]]
    configMethods:
      - {name: setNamedStream, args: [outcomes, [outcome, number]]}
      - {name: addComponentConfig, args: [topology.max.spout.pending, 1]}
      - {name: addComponentConfig, args: [topology.multilang.serializer, SERIALIZER]}
bolts:
  - id: LIBRARY-bolt
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[sh, record.sh, LIBRARY-bolt, BOLT], [value]]
    configMethods:
      - {name: setNamedStream, args: [ticks, [seconds]]}
      - {name: setNamedStream, args: [direct, [value]]}
      - {name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 2]}
      - {name: addComponentConfig, args: [topology.multilang.serializer, SERIALIZER]}
streams:
  - {from: LIBRARY-spout, to: LIBRARY-bolt, grouping: {type: FIELDS, args: [order]}}
  - {from: LIBRARY-spout, to: sink, grouping: {type: GLOBAL, streamId: outcomes}}
  - {from: LIBRARY-bolt, to: sink, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: LIBRARY-bolt, to: sink, grouping: {type: ALL, streamId: ticks}}
  - {from: LIBRARY-bolt, to: sink, grouping: {type: DIRECT, streamId: direct}}
