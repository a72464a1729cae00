package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"
)

// jsonFlag is the flag --json, which every verb that prints data has.
func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// output prints text, or the JSON of value if --json is given.
func output(c *cli.Context, value any, text string) error {
	if c.Bool("json") {
		return printJSON(c, value)
	}
	_, err := io.WriteString(c.App.Writer, text)
	return err
}

// printJSON prints a value as one line of JSON.
func printJSON(c *cli.Context, value any) error {
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printOutcome returns err if it is not nil. Otherwise it prints a line that says what was done.
func printOutcome(c *cli.Context, err error, format string, args ...any) error {
	if err == nil {
		_, err = fmt.Fprintf(c.App.Writer, format+"\n", args...)
	}
	return err
}

// printTopologyOutcome is printOutcome with a line such as "Killed topology: NAME".
func printTopologyOutcome(c *cli.Context, err error, what, name string) error {
	return printOutcome(c, err, "%s topology: %s", what, name)
}
