package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/cmd/gale/internal/source"
	"github.com/gale/gale/compat"
	"github.com/gale/gale/internal/submit"
)

func init() { register(jarVerb) }

func jarVerb() *cli.Command {
	return &cli.Command{
		Name:        "jar",
		Usage:       "run the main class that submits a jar's topology",
		ArgsUsage:   "JAR CLASS [its arguments]",
		Description: "Flux with shell components needs no Java. Any other class needs java, and the jars of STORM_HOME or JSTORM_HOME.",
		Before:      wantArgs(2, -1),
		Action: func(c *cli.Context) error {
			args := c.Args().Slice()
			if args[1] != source.FluxClass {
				return runMainClass(c)
			}
			err := runFlux(c, args[0], args[2:], 0)
			if errors.Is(err, compat.ErrJava) && legacyHome() != "" {
				return runMainClass(c)
			}
			return err
		},
	}
}

// runFlux does what Flux's main class would. With a ttl, the run is local whatever the arguments say.
func runFlux(c *cli.Context, jar string, args []string, ttl time.Duration) error {
	call, err := source.ParseFluxCall(args)
	if err != nil {
		return err
	}
	bundle, err := call.Bundle(jar, c.App.ErrWriter)
	switch {
	case err != nil || call.DryRun:
		return done(c, err, "Checked", jar)
	case call.Local || ttl > 0:
		return runLocally(c, bundle, cmp.Or(ttl, call.Sleep, time.Millisecond))
	}
	bundle.Inactive = call.Inactive
	return submitTo(c, bundle.Name, func([]string) (*submit.Bundle, error) { return bundle, nil })
}

func legacyHome() string { return cmp.Or(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME")) }

// runMainClass starts a JVM as Storm's script does.
func runMainClass(c *cli.Context) error {
	args, home := c.Args().Slice(), legacyHome()
	if home == "" {
		return fmt.Errorf("%s is Java, and needs the client classes of Storm or JStorm: set STORM_HOME or JSTORM_HOME to an installation", args[1])
	}
	if slices.Contains(args, "--jars") || slices.Contains(args, "--artifacts") {
		return errors.New("gale jar takes neither --jars nor --artifacts: put the classes into the jar")
	}
	if _, err := os.Stat(args[0]); err != nil {
		return err
	}
	classPath := []string{filepath.Join(home, "*"), filepath.Join(home, "lib", "*"), filepath.Join(home, "extlib", "*"), args[0]}
	if user, err := os.UserHomeDir(); err == nil {
		classPath = append(classPath, filepath.Join(user, ".storm"))
	}
	classPath = append(classPath, cmp.Or(os.Getenv("STORM_CONF_DIR"), os.Getenv("JSTORM_CONF_DIR"), filepath.Join(home, "conf")))
	var options []string
	for _, option := range c.StringSlice(optionFlag) {
		options = append(options, url.QueryEscape(option))
	}
	java := "java"
	if javaHome := os.Getenv("JAVA_HOME"); javaHome != "" {
		java = filepath.Join(javaHome, "bin", java)
	}
	cmd := exec.CommandContext(c.Context, java, slices.Concat(strings.Fields(os.Getenv("STORM_JAR_JVM_OPTS")), []string{
		"-cp", strings.Join(classPath, string(os.PathListSeparator)), "-Dstorm.jar=" + args[0], "-Dstorm.home=" + home, "-Djstorm.home=" + home,
		"-Dstorm.options=" + strings.Join(options, ","), "-Dstorm.conf.file=" + c.String(configFlag),
	}, args[1:])...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, c.App.Writer, c.App.ErrWriter
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", args[1], err)
	}
	return nil
}
