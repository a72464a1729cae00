package liveview

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Screen shows text and a table. On a terminal the table stays below the text
// and is redrawn in place. In a pipe each version follows the last.
type Screen struct {
	stdout, stderr io.Writer
	// size returns zeros unless stdout is a terminal.
	size func() (width, height int)

	mu sync.Mutex
	// table is the text that is now at the bottom of the terminal, and that the next write must erase.
	table string
}

// NewScreen returns a screen whose Write goes to stderr.
func NewScreen(stdout, stderr io.Writer) *Screen {
	return &Screen{stdout: stdout, stderr: stderr, size: func() (width, height int) {
		if f, ok := stdout.(*os.File); ok && os.Getenv("TERM") != "dumb" {
			width, height, _ = term.GetSize(int(f.Fd()))
		}
		return width, height
	}}
}

// Write erases the table and prints a message. The next update draws the table again.
func (s *Screen) Write(message []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.table != "" {
		_, _ = io.WriteString(s.stdout, s.erase()) // the next update meets the same error
		s.table = ""
	}
	return s.stderr.Write(message)
}

// erase returns the escape sequence that moves the cursor up over the table and clears the screen from there.
func (s *Screen) erase() string {
	if s.table == "" {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", strings.Count(s.table, "\n"))
}

// update adds whole lines of text, and replaces the table.
func (s *Screen) update(text, table string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	erase := s.erase()
	s.table = ""
	if width, height := s.size(); width > 1 && height > 1 {
		table = crop(table, width-1, height-1)
		s.table = table
	}
	_, err := io.WriteString(s.stdout, erase+text+table)
	return err
}

// crop keeps the table from wrapping or scrolling, after which it could not be erased.
func crop(table string, width, height int) string {
	var cropped strings.Builder
	for line := range strings.Lines(table) {
		height--
		if height < 0 {
			break
		}
		fmt.Fprintf(&cropped, "%.*s\n", width, strings.TrimSuffix(line, "\n"))
	}
	return cropped.String()
}
