package flux

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is SnakeYAML's limit. It applies both before and after substitution.
const maxFileSize = 3 << 20

func tooLarge(file string) error {
	return fmt.Errorf("%s has more than %d bytes, the limit for the files of Flux", file, maxFileSize)
}

func (r *reader) readText(file string, isResource bool) ([]byte, error) {
	f, err := r.open(file, isResource)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, tooLarge(file)
	}
	return text, err
}

func (r *reader) loadProperties() error {
	if r.Properties == "" {
		return nil
	}
	text, err := r.readText(r.Properties, r.OnClassPath)
	// With --resource, Flux 1.0 and 1.1 still read the properties from a file.
	if r.OnClassPath && errors.Is(err, fs.ErrNotExist) {
		if onDisk, diskErr := r.readText(r.Properties, false); !errors.Is(diskErr, fs.ErrNotExist) {
			text, err = onDisk, diskErr
		}
	}
	if err != nil {
		return err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	if !utf8.Valid(text) {
		loader.Encoding = properties.ISO_8859_1
	}
	// The library does not continue a line that ends in a backslash and CRLF.
	loaded, err := loader.LoadBytes(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	if err != nil {
		return fmt.Errorf("%s: %w", r.Properties, err)
	}
	r.properties = loaded.Map()
	return nil
}

var (
	placeholder = regexp.MustCompile(`\$\{[^{}\n]+\}`)
	listItem    = regexp.MustCompile(`^(.+)\[(\d+)\]$`)
)

// substitute replaces the ${...} placeholders. Like Flux, it works on the text before parsing, so a value may hold
// YAML.
func (r *reader) substitute(file string, text []byte) ([]byte, error) {
	var out []byte
	hasConnectors := bytes.Contains(text, []byte(connectorPackage))
	for i, line := range bytes.SplitAfter(text, []byte("\n")) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			out = append(out, line...)
			continue
		}
		done := 0
		for _, at := range placeholder.FindAllIndex(line, -1) {
			found := string(line[at[0]:at[1]])
			value, ok := r.lookUp(found[2 : len(found)-1])
			// In a connector's settings, a name without a value stands for a tuple's field, which the submit checks.
			if !ok && hasConnectors && !strings.ContainsAny(found, ".-") {
				continue
			} else if !ok {
				r.Warn(fmt.Sprintf("%s:%d: %s has no value, and stays as it is; see --filter and --env-filter", file, i+1, found))
				continue
			}
			out, done = append(append(out, line[done:at[0]]...), value...), at[1]
			if len(out) > maxFileSize {
				return nil, tooLarge(file)
			}
		}
		out = append(out, line[done:]...)
	}
	return out, nil
}

func (r *reader) lookUp(name string) (string, bool) {
	if variable, ok := strings.CutPrefix(name, "ENV-"); ok && r.Environment {
		return os.LookupEnv(variable)
	}
	value, ok := r.properties[name]
	match := listItem.FindStringSubmatch(name)
	if ok || match == nil {
		return value, ok
	}
	// A list is written ["a", "b"].
	list, ok := r.properties[match[1]]
	items := strings.Split(strings.Trim(list, "[] \t"), ",")
	index, err := strconv.Atoi(match[2])
	if !ok || err != nil || index >= len(items) {
		return "", false
	}
	return strings.Trim(strings.TrimSpace(items[index]), `"'`), true
}
