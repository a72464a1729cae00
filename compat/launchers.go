package compat

import (
	"github.com/gale/gale/compat/internal/stormhost"
	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/jvm"
)

// Launchers returns one for each family of stock workers. The folders that cfg names must be absolute.
func Launchers(cfg conf.Config) []jvm.Launcher {
	return []jvm.Launcher{stormhost.New(cfg)}
}
