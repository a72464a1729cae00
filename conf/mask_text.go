package conf

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazyPattern compiles at the first use, since every program has this package.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// secretForms find the secrets that have no name. The secret is the first group. Logs pass
// through here line by line, so a pattern runs only on a text that holds its hint.
var secretForms = []struct {
	hint    string
	pattern func() *regexp.Regexp
}{
	// The password of a URL may hold a slash, unless that makes it a port and a path.
	{"@", lazyPattern(`://[^\s:/@"\[]*:([^\s/"]+|\d*[^\s\d/",;?][^\s@"]*)@`)},
	// A URL's user without a password is often a token.
	{"@", lazyPattern(`://([^\s:/@"?,;]+)@`)},
	// These are user:PASSWORD@tcp(host)/db, user:PASSWORD@/db and user:PASSWORD@host:port.
	{"@", lazyPattern(`(?:^|[\s"'=,(\[])[\w.@%+-]*:((?:[^\s/"]|/[^\s/"])[^\s"]*?)@(?:[\w-]+\(|/|[\w.-]+(?::\d|/))`)},
	{"jdbc:oracle:", lazyPattern(`jdbc:oracle:\w+:[^\s/@]+/(\S+?)@`)},
	{"PRIVATE KEY-----", lazyPattern(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`)},
}

const quotedValue = `\\"(.*?)\\"|"((?:[^"\\]|\\.)*)"|'([^']*)'`

// These match what follows the name of a secret. The secret is the one group that takes part.
var (
	// A name in quotes is a key of JSON, of Python, or of the Clojure maps that Storm 1 logs.
	afterQuotedName = lazyPattern(`^\\?["'](?:\s*:\s*(?:` + quotedValue + `|([^\s,{}\[\]]+))| (?:` + quotedValue + `))`)
	afterEquals     = lazyPattern(`^(?:=| += *)(?:` + quotedValue + `|\{([^}]*)\}|((?:(?:Bearer|Basic) )?\S+))`)
	afterOption     = lazyPattern(`^ +(?:` + quotedValue + `|([^\s-]\S*))`)
	afterColon      = lazyPattern(`^: *(?:` + quotedValue + `|([^\s"][^\r\n"]*))`)
	// valueEnd finds the next parameter, or the end of the quotes around the whole. Elsewhere, these characters may be a password's.
	valueEnd = lazyPattern(`[&;][\w.-]+=|;(?:[A-Z][a-z]+)?$|\\?["'](?:[,}\]]|$)|,$`)

	authorizationValue = lazyPattern(`^(?:Bearer|Basic) (\S+)$`)
)

// MaskedText returns a text in which all that looks like a secret is [Hidden].
func MaskedText(text string) string { return maskText(text, false) }

// maskSetting also takes "name: value" for an assignment. In a log, that is more often an error about a key.
func maskSetting(text string) string {
	return maskText(hideGroups(text, authorizationValue()), true)
}

func maskText(text string, colonAssigns bool) string {
	for _, form := range secretForms {
		if strings.Contains(text, form.hint) {
			text = hideGroups(text, form.pattern())
		}
	}
	var masked strings.Builder
	copied := 0
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && isNameByte(text[end]) {
			end++
		}
		if from, to := secretAfter(text[:start], text[start:end], text[end:], colonAssigns); from < to {
			masked.WriteString(text[copied:end+from] + Hidden)
			end += to
			copied = end
		}
		start = end
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

func hideGroups(text string, pattern *regexp.Regexp) string {
	var masked strings.Builder
	copied := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		masked.WriteString(text[copied:match[2]] + Hidden)
		copied = match[3]
	}
	return masked.String() + text[copied:]
}

func isNameByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '.' || b == '_' || b == '-'
}

// secretAfter returns where in rest the value of a name lies, or an empty range if that is no secret.
func secretAfter(before, name, rest string, colonAssigns bool) (from, to int) {
	pattern := valuePattern(name, rest, colonAssigns)
	if pattern == nil || !isSecretName(name) && !isSecretParameter(before, name) {
		return 0, 0
	}
	groups := pattern().FindStringSubmatchIndex(rest)
	for i := 2; i < len(groups); i += 2 {
		if groups[i] >= 0 {
			from, to = groups[i], groups[i+1]
		}
	}
	if from < to && !strings.ContainsAny(rest[from-1:from], `"'{`) && rest[0] != ':' {
		if next := valueEnd().FindStringIndex(rest[from:to]); next != nil {
			to = from + next[0]
		}
	}
	if slices.Contains([]string{"null", "true", "false"}, rest[from:to]) {
		return 0, 0
	}
	return from, to
}

// valuePattern returns nil if no value follows the name.
func valuePattern(name, rest string, colonAssigns bool) func() *regexp.Regexp {
	switch {
	case name == "" || rest == "":
		return nil
	case strings.HasPrefix(strings.TrimLeft(rest, " "), "="):
		return afterEquals
	case rest[0] == '"' || rest[0] == '\'' || rest[0] == '\\':
		return afterQuotedName
	case rest[0] == ' ' && name[0] == '-':
		return afterOption
	case rest[0] == ':' && isHeader(name), colonAssigns && strings.HasPrefix(rest, ": "):
		return afterColon
	}
	return nil
}

func isHeader(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "authorization") || strings.HasSuffix(name, "cookie") || strings.HasPrefix(name, "x-")
}

// isSecretParameter knows the names that mean a secret only in the query of a URL.
func isSecretParameter(before, name string) bool {
	if !strings.HasSuffix(before, "?") && !strings.HasSuffix(before, "&") {
		return false
	}
	name = strings.ToLower(name)
	return name == "key" || name == "sig" || strings.HasSuffix(name, "signature")
}
