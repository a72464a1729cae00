// Package scale measures Nimbus in a large cluster: real Nimbuses and real
// ZooKeeper, with simulated supervisors on the Thrift port.
package scale
