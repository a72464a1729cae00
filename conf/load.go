package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	mainFile = "storm.yaml"
	// authFile lies beside storm.yaml, and overrides everything for a daemon.
	authFile = "storm-cluster-auth.yaml"
)

// Sources say where [Load] finds a configuration.
type Sources struct {
	// File is read in place of storm.yaml, as with --config.
	File string
	// Options have the form key=value, as with -c.
	Options []string
	// Client prefers ~/.storm/storm.yaml, which daemons ignore.
	Client bool
}

// Load layers the defaults, the file and the options, and checks each value.
//
// It looks for storm.yaml in $STORM_CONF_DIR, or else $JSTORM_CONF_DIR, or else
// the conf folder of the home: $STORM_HOME, $JSTORM_HOME or the working folder.
func Load(s Sources) (Config, error) {
	home := cmp.Or(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME"), ".")
	named := cmp.Or(os.Getenv("STORM_CONF_DIR"), os.Getenv("JSTORM_CONF_DIR"))
	dir := cmp.Or(named, filepath.Join(home, "conf"))

	file, err := loadFile(s.find(dir))
	if errors.Is(err, fs.ErrNotExist) && s.File == "" && named == "" {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	options, err := ParseOptions(s.Options)
	if err != nil {
		return nil, err
	}
	var auth Config
	if !s.Client {
		if auth, err = loadFile(filepath.Join(dir, authFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	c := Merge(Defaults(), withAliases(file), withAliases(options), auth)
	for _, folder := range []Key[string]{StormLocalDir, StormLogDir, HealthCheckDir} {
		if path := folder.Get(c); !filepath.IsAbs(path) {
			c[folder.Name] = filepath.Join(home, path)
		}
	}
	return c, nil
}

// find returns the first place that has the file, or else the one to name in an error.
func (s Sources) find(dir string) string {
	var places []string
	if s.File != "" {
		places = append(places, s.File)
	}
	name := cmp.Or(s.File, mainFile)
	if user, err := os.UserHomeDir(); err == nil && s.Client && !filepath.IsAbs(name) {
		places = append(places, filepath.Join(user, ".storm", name))
	}
	if !filepath.IsAbs(name) {
		places = append(places, filepath.Join(dir, name))
	}
	for _, place := range places {
		if _, err := os.Stat(place); !errors.Is(err, fs.ErrNotExist) {
			return place
		}
	}
	return cmp.Or(s.File, places[len(places)-1])
}

func loadFile(file string) (Config, error) {
	d, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	jstormHome, err := filepath.Abs(os.Getenv("JSTORM_HOME"))
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(d.values)) {
		v := d.values[name]
		if s, ok := v.(string); ok {
			v = strings.ReplaceAll(s, "%JSTORM_HOME%", jstormHome)
		}
		d.values[name], err = checkValue(name, v)
		if err == nil {
			err = checkSpelling(name, v)
		}
		if err != nil {
			errs = append(errs, d.errorAt(d.lines[name], "", err))
		}
	}
	return d.values, errors.Join(errs...)
}

// checkSpelling refuses what would make a declared key miss its effect without a word.
func checkSpelling(name string, v any) error {
	if _, ok := declared[name]; ok {
		if strings.ContainsRune(fmt.Sprint(v), utf8.RuneError) {
			return fmt.Errorf("%s: the value is not UTF-8; save the file as UTF-8", name)
		}
		return nil
	}
	visible := strings.TrimFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
	if _, ok := declared[visible]; ok {
		return fmt.Errorf("%s: the key is written %+q; remove the extra characters", visible, name)
	}
	return nil
}

// withAliases lets an old key stand for its successor in a layer that lacks that.
func withAliases(layer Config) Config {
	if host, ok := nimbusHost.Lookup(layer); ok && layer[NimbusSeeds.Name] == nil {
		layer = Merge(layer, Config{NimbusSeeds.Name: []any{host}})
	}
	if dir, ok := jstormLogDir.Lookup(layer); ok && layer[StormLogDir.Name] == nil {
		layer = Merge(layer, Config{StormLogDir.Name: dir})
	}
	return layer
}

// ParseOptions reads and checks the arguments of -c. A value is JSON, or else text.
func ParseOptions(options []string) (Config, error) {
	c := Config{}
	for _, option := range options {
		name, value, ok := strings.Cut(option, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("-c %s: want key=value", option)
		}
		v, err := parseJSON([]byte(value))
		if err != nil {
			v = value
		}
		if c[name], err = checkValue(name, v); err != nil {
			return nil, fmt.Errorf("-c %w", err)
		}
	}
	return c, nil
}
