// Command build compiles the component host and the plug-in host into the jars that package javahost embeds. It needs
// JDK 17 or later, and downloads what it compiles against into .cache. Run it from anywhere in the repository:
//
//	go run ./javahost/build          writes the jars
//	go run ./javahost/build lint     runs Checkstyle, and checks that the jars match their source
//	go run ./javahost/build test     runs the unit tests
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const jarsDir = "internal/compat/javahost"

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "javahost:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, verb string) error {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return err
	}
	if err := os.Chdir(filepath.Dir(strings.TrimSpace(string(goMod)))); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "javahost")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	switch verb {
	case "":
		return errors.Join(storm.write(ctx, scratch), jstorm.write(ctx, scratch), plugins.write(ctx, scratch))
	case "lint":
		return errors.Join(checkstyle(ctx), storm.check(ctx, scratch), jstorm.check(ctx, scratch), plugins.check(ctx, scratch))
	case "test":
		return unitTests(ctx, scratch)
	}
	return fmt.Errorf("there is no verb %q, only lint and test", verb)
}

// java runs a tool of the JDK, tuned to start quickly.
func java(ctx context.Context, tool string, args ...string) error {
	quick := "-XX:TieredStopAtLevel=1"
	if tool == "javac" {
		quick = "-J" + quick
	}
	cmd := exec.CommandContext(ctx, tool, append([]string{quick}, args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", tool, err)
	}
	return nil
}

func checkstyle(ctx context.Context) error {
	classPath, err := library(ctx, "com.puppycrawl.tools:checkstyle:10.21.4")
	if err != nil {
		return err
	}
	return java(ctx, "java", "-cp", classPath, "com.puppycrawl.tools.checkstyle.Main", "-c", "javahost/checkstyle.xml",
		"javahost/src", "integration/jvm/testdata/host", "integration/chaos/testdata")
}

// unitTests runs the tests against the jar that ships.
func unitTests(ctx context.Context, scratch string) error {
	junit, err := library(ctx, "org.junit.platform:junit-platform-console-standalone:1.11.4")
	if err != nil {
		return err
	}
	release, err := storm.classPath(ctx)
	if err != nil {
		return err
	}
	sources, _ := filepath.Glob("javahost/src/test/gale/host/*.java") // The pattern is valid.
	classPath := strings.Join([]string{scratch, storm.jar(), junit, release}, string(os.PathListSeparator))
	if err := compile(ctx, classPath, scratch, sources); err != nil {
		return err
	}
	return java(ctx, "java", "-cp", classPath, "org.junit.platform.console.ConsoleLauncher", "execute",
		"--disable-banner", "--details=summary", "--fail-if-no-tests", "--select-package=gale.host")
}
