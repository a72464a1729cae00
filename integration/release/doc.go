// Package release installs gale in each way that a user can, and runs a new project with it. It also runs the image,
// the Compose file and the Kubernetes manifests of deploy/ in namespaces.
package release
