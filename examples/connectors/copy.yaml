# Copies one topic to another, with no code:  gale submit copy.yaml copy
spouts:
  - id: words
    className: gale.connector.kafka
    constructorArgs:
      - {brokers: [localhost:9092], topics: [words], group: copy, fields: [key, value, headers]}
    parallelism: 2
bolts:
  - id: copied
    className: gale.connector.kafka
    constructorArgs:
      - {brokers: [localhost:9092], topic: copied, key: key, value: value, headers: headers}
streams:
  - {from: words, to: copied, grouping: {type: SHUFFLE}}
