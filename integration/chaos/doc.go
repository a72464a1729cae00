// Package chaos runs a cluster of eight hosts through seeded faults, and for a long time without any.
// docs/reliability.md gives the method.
package chaos
