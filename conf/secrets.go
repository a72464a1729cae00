package conf

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Hidden stands in for a secret.
const Hidden = "*****"

const secretWords = `password|passwd|secret|webhook|auth\.payload|jaas\.config|(?:api|access|private)[._-]?key`

// These are compiled late, since every program has this package.
var (
	secretKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)token$|superACL$|` + secretWords) })
	// secretText finds the password of a URL, and an option such as -Ddb.password=x.
	secretText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(://[^\s:/@]*:)[^\s/]+(@)|((?:token|` + secretWords + `)=)(?:"[^"]*"|'[^']*'|[^\s&;]+)`)
	})
)

// Masked returns a copy of c in which all that looks like a secret is [Hidden].
func Masked(c Config) Config { return mask(map[string]any(c)).(map[string]any) }

// MaskedText does the same for a text.
func MaskedText(text string) string {
	if !strings.ContainsAny(text, "=@") {
		return text
	}
	return secretText().ReplaceAllString(text, "${1}${3}"+Hidden+"${2}")
}

func mask(v any) any {
	switch v := v.(type) {
	case string:
		return MaskedText(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = mask(item)
		}
		return list
	case map[string]any:
		m := make(map[string]any, len(v))
		for key, value := range v {
			if m[key] = mask(value); value != nil && secretKey().MatchString(key) {
				m[key] = Hidden
			}
		}
		return m
	}
	return v
}

// ForWorkers returns a daemon's configuration without what only daemons may know.
func ForWorkers(c Config) Config {
	return without(c, `storm.zookeeper.auth.* *.tls.server.*store.* *.https.* *.filter.params gale.alerts.webhook`)
}

// ForTopologies also leaves out how this host logs in, which is not how those of other hosts do.
func ForTopologies(c Config) Config {
	return without(ForWorkers(c), `*.thrift.tls.client.*.path *.thrift.tls.client.*.password storm.zookeeper.ssl.* storm.zookeeper.topology.auth.*
		java.security.auth.login.config storm.doAsUser`)
}

func without(c Config, patterns string) Config {
	c, list := maps.Clone(c), strings.Fields(patterns)
	maps.DeleteFunc(c, func(key string, _ any) bool {
		return slices.ContainsFunc(list, func(pattern string) bool { return matches(pattern, key) })
	})
	return c
}
