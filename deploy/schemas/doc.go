// Package schemas checks the files of deploy/ with the code of the programs that read them: Kubernetes's API types,
// Compose's loader and BuildKit's parser. It is a module of its own, so that gale does not depend on those.
package schemas
