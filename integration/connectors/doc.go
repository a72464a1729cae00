// Package connectors tests each connector against its real server.
package connectors
