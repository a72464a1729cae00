// Package python tests the Python package gale: alone under pytest, in a worker beside Go components, and as whole
// programs under the gale command.
package python
