// Package supervisor runs the workers that Nimbus assigns to one host.
//
// This package is only the entry point. The parts are under internal, listed here in the order in which
// an assignment meets them:
//
//	daemon         builds the parts, and long-polls Nimbus for assignments
//	runner, slot   one goroutine and one state machine for each port; "The life of a slot" is in runner
//	launch         starts a worker, with code (downloads), isolation (accounts, cgroups) and process
//	workerruntime  the interface for all that differs between kinds of worker; native and stock implement it
//	worker         a worker's assignment, saved record and state, and the registry of all workers
//	service        the Thrift services that Nimbus and the workers call
//	report         heartbeats and other reports to Nimbus and ZooKeeper
//	errorspool     workers' errors, on their way to ZooKeeper; crash finds the cause of an exit in the logs
//	profiling      stack dumps, heap dumps and requested restarts
//	workerlog      opens, indexes and rotates workers' logs
//	cleanup        deletes the files of ended workers, and old logs
//	adopt          finds the running workers again after the supervisor's restart
//	takeover       adopts the workers of a Java supervisor
//	localdir       the layout of the supervisor's directory
//
// # Lock order
//
// Each part guards its own state. Only two locks are ever held while another is taken:
//
//  1. A runner's mu, and then the mu of either a worker.Worker or the runner's profiling.Tracker.
//  2. The fetch lock of one topology in code.Cache, which is held through downloads and installs, and then the mu of
//     either launch.KeepAlive or the jvm.Launcher.
//
// The two chains never meet. The locks of runner.Pool, worker.Registry and code.Cache's own mu, and the fork lock in
// package process, are taken with no other held. No lock of the first chain, nor that of Pool or Registry, is held during
// I/O or a wait, so one slot that is stuck on the disk or the network holds up no heartbeats.
package supervisor
