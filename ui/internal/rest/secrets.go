package rest

import (
	"cmp"
	"regexp"
	"sync"

	"github.com/gale/gale/conf"
)

const (
	hidden      = "*****"
	secretWords = `password|passwd|secret|webhook|auth\.payload|jaas\.config|(?:api|access|private)[._-]?key`
)

// These are compiled late, since every daemon has this package.
var (
	secretKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)token$|` + secretWords) })
	// secretText finds the password of a URL, and an option such as -Ddb.password=x.
	secretText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(://[^\s:/@]*:)[^\s/]+(@)|((?:token|` + secretWords + `)=)(?:"[^"]*"|'[^']*'|[^\s&;]+)`)
	})
)

// masked parses a configuration, and hides what looks like a secret.
func masked(text string) (cfg conf.Config, _ error) {
	err := cfg.UnmarshalJSON([]byte(cmp.Or(text, "{}")))
	mask(cfg)
	return cfg, err
}

func mask(v any) any {
	switch v := v.(type) {
	case string:
		return secretText().ReplaceAllString(v, "${1}${3}"+hidden+"${2}")
	case conf.Config:
		mask(map[string]any(v))
	case []any:
		for i, item := range v {
			v[i] = mask(item)
		}
	case map[string]any:
		for key, value := range v {
			if v[key] = mask(value); value != nil && secretKey().MatchString(key) {
				v[key] = hidden
			}
		}
	}
	return v
}
