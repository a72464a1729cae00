// Package release installs gale in each way that a user can, and runs a new project with it.
package release
