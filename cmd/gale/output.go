package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

// jsonFlag belongs to each verb that prints data.
func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// output prints text, or with --json the value.
func output(c *cli.Context, value any, text string) error {
	if c.Bool("json") {
		return printJSON(c, value)
	}
	_, err := io.WriteString(c.App.Writer, text)
	return err
}

// printJSON prints one line.
func printJSON(c *cli.Context, value any) error {
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printOutcome prints a line that tells what was done, unless err says otherwise.
func printOutcome(c *cli.Context, err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Fprintf(c.App.Writer, format+"\n", args...)
	}
	return err
}

func printTopologyOutcome(c *cli.Context, err error, what, name string) error {
	return printOutcome(c, err, "%s topology: %s", what, name)
}
