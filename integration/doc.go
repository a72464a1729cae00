// Package integration holds the tests that run gale as its users do, with real clients and servers.
package integration
