# A bolt of the Go program that the jar holds.
bolts:
  - id: borrowed
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[sh, gale-topology/launch.sh, square], [square, task]]
streams:
  - {from: storm-py-spout, to: borrowed, grouping: {type: SHUFFLE, streamId: outcomes}}
  - {from: borrowed, to: sink, grouping: {type: SHUFFLE}}
