package stormclient

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPropertiesSize = 1 << 20

// ReadProperties reads a Java properties file in UTF-8, or in UTF-16 with a byte order mark. An empty name gives no
// properties.
func ReadProperties(file string) (map[string]string, error) {
	if file == "" {
		return map[string]string{}, nil
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxPropertiesSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxPropertiesSize:
		return nil, fmt.Errorf("%s is larger than %d bytes; put large secrets in a blob", file, maxPropertiesSize)
	case strings.ToValidUTF8(string(text), "") != string(text):
		return nil, fmt.Errorf("%s is not UTF-8; save it as that", file)
	}
	// The parser would end a continued line at the LF of a CRLF.
	lines := strings.ReplaceAll(string(text), "\r\n", "\n")
	parsed, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(lines))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return parsed.Map(), nil
}
