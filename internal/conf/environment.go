package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// envPrefix starts the name of each environment variable that sets a key.
const envPrefix = "GALE_CONF_"

var (
	toVariable = strings.NewReplacer(".", "_", "-", "_")
	toKey      = strings.NewReplacer("___", "-", "__", "_", "_", ".")
)

// An envSetting is a key that an environment variable sets. Its value is not checked yet.
type envSetting struct {
	variable, key string
	value         any
}

// envSettings returns the settings among the variables, sorted by variable. An empty variable counts as unset, since
// that is what a template leaves of a value that nobody has given.
func envSettings(environ []string) (settings []envSetting) {
	for _, pair := range slices.Sorted(slices.Values(environ)) {
		variable, written, _ := strings.Cut(pair, "=")
		if name, found := strings.CutPrefix(variable, envPrefix); found && name != "" && written != "" {
			key := keyOfVariable(name)
			settings = append(settings, envSetting{variable, key, valueOfVariable(key, written)})
		}
	}
	return settings
}

// keyOfVariable returns the known key that has this name with underscores for its separators, in any case. For other
// keys, one underscore stands for a dot, two for an underscore and three for a hyphen, and a name with no lower-case
// letter is put in lower case.
func keyOfVariable(name string) string {
	for _, known := range slices.Concat(knownKeys(), slices.Sorted(maps.Keys(stockTypes()))) {
		if strings.EqualFold(toVariable.Replace(known), name) {
			return known
		}
	}
	if name == strings.ToUpper(name) {
		name = strings.ToLower(name)
	}
	return toKey.Replace(name)
}

// valueOfVariable reads a value as -c does, as JSON or else as text. But a text or a secret that only looks like a
// number keeps its spelling.
func valueOfVariable(key, written string) any {
	_, value, _ := parseOption("key=" + written)
	switch value.(type) {
	case int64, float64:
		checked, _ := checkValue(key, value)
		if _, isText := checked.(string); isText || isSecretKey(key) {
			return written
		}
	}
	return value
}

// readEnvironment returns the checked settings of this process's environment.
func readEnvironment() (Config, error) {
	c, setBy := Config{}, map[string]string{}
	var errs []error
	for _, s := range envSettings(os.Environ()) {
		if other, twice := setBy[s.key]; twice {
			errs = append(errs, fmt.Errorf("$%s and $%s both set %s; unset one of them", other, s.variable, s.key))
		}
		setBy[s.key] = s.variable
		v, err := checkSetting(s.key, s.value)
		if err = cmp.Or(err, checkSpelling(s.key, s.value)); err != nil {
			errs = append(errs, fmt.Errorf("$%s: %w", s.variable, err))
			continue
		}
		c[s.key] = v
	}
	return c, errors.Join(errs...)
}

// classifyEnvironment is the part of [ClassifyKeys] for environment variables.
func classifyEnvironment() (reports []KeyReport) {
	for _, s := range envSettings(os.Environ()) {
		reports = append(reports, classifyKey(s.key, "$"+s.variable, Config{s.key: s.value}))
	}
	return reports
}
