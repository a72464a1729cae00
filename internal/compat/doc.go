// Package compat has no code. The packages below it hold what exists only because of Storm and JStorm:
//
//   - stockworker lays out the files and builds the command line of their JVM workers, for the supervisor.
//   - cgroupconf reads the cgroup settings, for which the two have different keys.
//   - runtimes installs their jars, and runs their submit client and their ZooKeeper. It downloads with maven.
//   - javacode inspects the Java objects of a submitted topology, to tell which workers can run it.
//   - flux reads Flux files.
//   - migrate checks, backs up, imports and reports on a cluster that moves to gale.
//   - stormclient and jstormclient are the client side of Storm's and JStorm's command lines.
package compat
