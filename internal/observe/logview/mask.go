package logview

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"io"
	"math"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// isLog tells a text log from a profile or a dump. Logs are served with their secrets masked, since stock workers print
// their whole configuration at each start.
func isLog(name string) bool {
	return strings.Contains(name, ".log") || strings.HasSuffix(name, ".out") || strings.HasSuffix(name, ".err")
}

// copyMasked copies the bytes of a log between two offsets. A line with a secret
// is masked and copied whole, since a part of it could hold the value without its name.
func copyMasked(w io.Writer, log io.Reader, from, to int64) error {
	scanner, out := bufio.NewScanner(log), bufio.NewWriter(w)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, _, err := splitLines(data, atEOF)
		if advance == 0 {
			return 0, nil, err
		}
		return advance, data[:advance], err
	})
	for at := int64(0); at < to && scanner.Scan(); at += int64(len(scanner.Bytes())) {
		line := scanner.Text()
		first, last := max(from-at, 0), min(to-at, int64(len(line)))
		if first >= last {
			continue
		}
		part, text := line[first:last], strings.TrimRight(line, "\r\n")
		if masked := conf.MaskedText(text); masked != text {
			part = masked + line[len(text):]
		}
		if _, err := out.WriteString(part); err != nil {
			return err
		}
	}
	return cmp.Or(scanner.Err(), out.Flush())
}

// copyMaskedFile copies a whole log. A rotated one stays compressed.
func copyMaskedFile(w io.Writer, log io.Reader, name string) error {
	if !strings.HasSuffix(name, ".gz") {
		return copyMasked(w, log, 0, math.MaxInt64)
	}
	expanded, err := gzip.NewReader(log)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(w)
	if err := copyMasked(compressed, expanded, 0, math.MaxInt64); err != nil {
		return err
	}
	return compressed.Close()
}
