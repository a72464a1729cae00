// Package bench runs the same topologies ("shapes") on gale and on Storm, JStorm and Flink (its "peers"), each in a sandbox
// of its own. docs/performance.md gives the method.
package bench
