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
	"syscall"
	"unicode/utf8"
)

const (
	mainFile = "storm.yaml"
	// authFile lies beside storm.yaml. Only daemons read it, and it overrides every other layer.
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
	// Home is the installation directory, used if neither STORM_HOME nor JSTORM_HOME is set.
	Home string
	// Limits, if set, size the slots and capacities of a supervisor that the user has not listed.
	Limits HostLimits
	// Warn, if set, receives the errors about invalid values in the files and the environment. Load then succeeds, and
	// those of the files stay as written.
	Warn func(error)
}

// Load layers the defaults, the file, the environment and the options, and checks each value.
//
// It looks for storm.yaml in $STORM_CONF_DIR, or else $JSTORM_CONF_DIR, or else
// the conf directory of the home: $STORM_HOME, $JSTORM_HOME, s.Home or the working directory.
func Load(s Sources) (Config, error) {
	file, auth, err := s.documents()
	if err != nil {
		return nil, err
	}
	env, envErr := readEnvironment()
	if err := errors.Join(file.check(), envErr, auth.check()); err != nil && s.Warn == nil {
		return nil, err
	} else if err != nil {
		s.Warn(err)
	}
	options, err := ParseOptions(s.Options)
	if err != nil {
		return nil, err
	}
	defaults := Defaults()
	if detectJStorm(Merge(file.values, env, options)) {
		defaults = Merge(defaults, jstormDefaults())
	}
	written := Merge(withAliases(file.values), withAliases(env), withAliases(options), auth.values)
	c := Merge(defaults, written)
	maps.Copy(c, s.Limits.settings(c, written))
	for _, dirKey := range []Key[string]{StormLocalDir, StormLogDir, HealthCheckDir} {
		if path := dirKey.Get(c); !filepath.IsAbs(path) && s.home() != "." {
			c[dirKey.Name] = filepath.Join(s.home(), path)
		}
	}
	return c, nil
}

func (s Sources) home() string {
	return cmp.Or(os.Getenv("STORM_HOME"), os.Getenv("JSTORM_HOME"), s.Home, ".")
}

// documents reads the main file and, for a daemon, the one that overrides it.
func (s Sources) documents() (file, auth *document, err error) {
	named := cmp.Or(os.Getenv("STORM_CONF_DIR"), os.Getenv("JSTORM_CONF_DIR"))
	dir := cmp.Or(named, filepath.Join(s.home(), "conf"))
	file, err = s.read(s.find(dir), s.File == "" && named == "")
	if err != nil || s.Client {
		return file, &document{}, err
	}
	auth, err = s.read(filepath.Join(dir, authFile), true)
	return file, auth, err
}

// find returns the first path at which the file exists, or else the path to name in an error.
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
		if _, err := os.Stat(place); !isMissing(err) {
			return place
		}
	}
	return cmp.Or(s.File, places[len(places)-1])
}

// read parses a file. If mayBeMissing is set, a missing file gives an empty document.
func (s Sources) read(file string, mayBeMissing bool) (*document, error) {
	d, err := readDocument(file)
	if mayBeMissing && isMissing(err) {
		return &document{}, nil
	} else if err != nil {
		return nil, err
	}
	jstormHome, err := filepath.Abs(cmp.Or(os.Getenv("JSTORM_HOME"), s.Home))
	for name, v := range d.values {
		if text, ok := v.(string); ok {
			d.values[name] = strings.ReplaceAll(text, "%JSTORM_HOME%", jstormHome)
		}
	}
	return d, err
}

// isMissing also covers the case that the configuration directory is a plain file.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// check converts each value to the type of its key.
func (d *document) check() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(d.values)) {
		v, err := checkSetting(name, d.values[name])
		if err = cmp.Or(err, checkSpelling(name, d.values[name])); err != nil {
			errs = append(errs, d.errorAt(d.lines[name], "", err))
			continue
		}
		d.values[name] = v
	}
	return errors.Join(errs...)
}

// checkSpelling refuses invisible characters around a declared key, and invalid UTF-8 in its value. Either would
// silently take away the key's effect.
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

// withAliases sets a key from its older name, if the layer has only the older one.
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
		name, v, err := parseOption(option)
		if err != nil {
			return nil, err
		}
		c[name], err = checkSetting(name, v)
		if err != nil {
			return nil, fmt.Errorf("-c %w", err)
		}
	}
	return c, nil
}

func parseOption(option string) (name string, v any, err error) {
	name, value, ok := strings.Cut(option, "=")
	if !ok || name == "" {
		return "", nil, fmt.Errorf("-c %s: want key=value", option)
	}
	v, err = parseJSON([]byte(value))
	if err != nil {
		v = value
	}
	return name, v, nil
}
