package compat

import (
	"github.com/gale/gale/internal/compat/internal/stormhost"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// Launchers returns that of the cluster's family of stock workers. The folders that cfg names must be absolute.
func Launchers(cfg conf.Config) []jvm.Launcher {
	if conf.IsJStorm(cfg) {
		return []jvm.Launcher{stormhost.NewJStorm(cfg)}
	}
	return []jvm.Launcher{stormhost.New(cfg)}
}
