// Package gale holds no API for topologies. Start with the package topology, and see worker, client,
// multilang and connector.
package gale

import "embed"

// LibrarySource is the source of the packages that a topology links, for gale new.
// It is declared here because go:embed cannot reach above its own directory, and is no part of the stable API.
//
//go:embed go.mod go.sum LICENSE client connector internal multilang topology worker
var LibrarySource embed.FS
