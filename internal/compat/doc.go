// Package compat holds what only the legacy systems explain, such as Flux files
// and Java's wrappers of shell components. It serves gale's daemons and client.
package compat
