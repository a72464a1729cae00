// Package bench runs the same shapes on gale and on its peers, each in a sandbox
// of its own. docs/performance.md gives the method.
package bench
