//go:build !linux

package child

func yield() {}
