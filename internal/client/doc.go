// Package client has no code. The packages below it do the work of the gale command's verbs, and know nothing of flags:
//
//   - pack turns a Go package, a Flux file, a streamparse definition or a jar into a packed topology.
//   - submit builds a topology's jar, and submits it, replays it, or runs it in one local worker.
//   - mainclass runs a Java main class that submits a topology.
//   - update begins a rolling update, and follows it.
//   - topologies scales a running topology, sets its log levels, and looks up what the other packages need of it.
//   - checkpoints takes savepoints, and lists and dumps checkpoints. deadletters does the like for dead letters.
//   - logs reads and follows the logs of workers. profiling asks workers for profiles and dumps.
//   - watch polls a topology's rates. healthcheck rates the whole cluster for a monitoring system.
//   - confcheck finds keys that are wrong or have no effect.
//   - blobs reads and lists the blob store.
//   - console and thriftjson format output, and clienttest has a fake Nimbus for tests.
package client
