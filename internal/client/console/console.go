// Package console has the helpers with which the client packages write to the user's terminal.
package console

import (
	"fmt"
	"io"
	"strings"
	"unicode"
)

// Printable replaces control characters other than the tab, so that text from a topology cannot send escape sequences
// to the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Warn prints each warning on a line of its own.
func Warn(stderr io.Writer, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(stderr, "gale: warning:", warning)
	}
}
