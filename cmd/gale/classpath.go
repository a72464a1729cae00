package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/client/console"
	"github.com/gale/gale/internal/client/mainclass"
	"github.com/gale/gale/internal/compat/runtimes"
)

func classPathVerb() *cli.Command {
	return printClassPathVerb("classpath", "print the class path of Storm's client and workers", false)
}

func serverClassPathVerb() *cli.Command {
	return printClassPathVerb("server_classpath", "print the class path of Storm's daemons", true)
}

func printClassPathVerb(name, usage string, server bool) *cli.Command {
	return jsonVerb(name, "", usage, 0, 0, func(c *cli.Context) error {
		cfg, err := clientConf(c)
		if err != nil {
			return err
		}
		install, found := runtimes.ClientInstall(cfg)
		if !found {
			return fmt.Errorf("%s %w", name, mainclass.ErrNoInstall)
		}
		if advice := runtimes.ServerAdvice(install, nil); server && advice != "" {
			console.Warn(c.App.ErrWriter, install.Runtime+" is installed without the server's classes; "+advice)
		}
		path := runtimes.ClassPath(install, server, true)
		return output(c, path, strings.Join(path, string(os.PathListSeparator))+"\n")
	})
}
