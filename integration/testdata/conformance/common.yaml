# What the sink is told is the result.
name: conformance
config:
  topology.message.timeout.secs: 300
  topology.subprocess.timeout.secs: 120
  topology.environment:
    JOURNAL: "${journal}"
    GREETING: "${ENV-TEST_GREETING}"
    LC_ALL: C.UTF-8
  test.orders: ${orders}
spouts:
  - id: reliable
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [["${bin}/streamparse_run", "-s json with_streamparse.Reliable"], [number]]
    configMethods: [{name: setNamedStream, args: [done, [done]]}]
bolts:
  - id: batching
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [["${bin}/streamparse_run", "-s json with_streamparse.Batching"], [number]]
    configMethods: [{name: addComponentConfig, args: [topology.tick.tuple.freq.secs, 1]}]
  - id: tickless
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [["${bin}/streamparse_run", "-s json with_streamparse.Tickless"], [number]]
  - id: sink
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[sh, record.sh, sink, "${bin}/python", with_storm.py, Sink]]
streams:
  - {from: reliable, to: batching, grouping: {type: SHUFFLE}}
  - {from: reliable, to: sink, grouping: {type: SHUFFLE, streamId: done}}
  - {from: batching, to: tickless, grouping: {type: NONE}}
  - {from: tickless, to: sink, grouping: {type: SHUFFLE}}
