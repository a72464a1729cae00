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

const (
	wordStart = `(?:^|[\s"'=,(\[])`
	// A password does not start with two slashes, which follow a URL's scheme.
	dsnPassword = `(?:[^\s/"]|/[^\s/"])[^\s"]*?`
	// toLastAt takes a password past its own @, but not into the parameters or the next address.
	toLastAt       = `(?:@[^\s",;?(]*)?`
	oraclePassword = `/("[^"]+"|[^\s"]+?` + toLastAt + `)@`
	// userAndPassword is the argument of an option, on a command line or in a list.
	userAndPassword = `(?:\\"[^\s:"]*:(.+?)\\"|"[^\s:"]*:([^"]+)"|'[^\s:']*:([^']+)'|[^\s:"'=]*:(?:"([^"]+)"|'([^']+)'|([^\s"]+)))`
	afterUserOption = `(?: +|=|["'], ?)`
)

var (
	// notDSN knows a path in a Go module, and an Oracle URL, which has a form of its own.
	notDSN = lazyPattern(`^\W?(?:jdbc:oracle:|[^\s@]*@v\d+\.\d+\.\d+[/+-])`)
	// userAndGroup is what Docker's --user takes.
	userAndGroup = lazyPattern(`^\W?-[\w-]+\W+(?:\d+:\d+(?:[\s"']|$)|\(id )`)
)

// secretForms find the secrets that have no name. The secret is the one group that takes part, unless
// the text from the match on is an exception. Logs pass through here line by line, so a pattern runs
// only on a text that holds its hint.
var secretForms = []struct {
	hint               string
	pattern, exception func() *regexp.Regexp
}{
	// The end of MySQL's user:PASSWORD@tcp(host)/db is plain, so the password may hold anything.
	{")/", lazyPattern(`(?:` + wordStart + `|://)[\w.@%+-]*:(` + dsnPassword + `)@[\w-]*\([^\s()]*\)/`), nil},
	// With spaces in it, the user is the last word with a colon, unless that is a time or FILE:LINE.
	{")/", lazyPattern(wordStart + `[A-Za-z_][\w.@%+-]*:(` + dsnPassword + `(?: +[^\s":]*?){0,8}?)@[\w-]*\([^\s()]*\)/`), lazyPattern(`^\W?[\w-]+[.-][\w.-]+:[\d:.Z+-]+,? `)},
	// The password of a URL may hold a slash, unless that makes it a port and a path.
	{"@", lazyPattern(`://[^\s:/@"\[]*:([^\s/"]+|\d*[^\s\d/",;?][^\s@"]*)@`), nil},
	// A URL's user without a password is often a token.
	{"@", lazyPattern(`://([^\s:/@"?,;]+)@`), nil},
	// These are user:PASSWORD@tcp(host), user:PASSWORD@/db and user:PASSWORD@host:port. An image's digest is no port.
	{"@", lazyPattern(wordStart + `[\w.@%+-]*:(` + dsnPassword + toLastAt + `)@(?:[\w-]+\(|/|[\w.-]+(?::\d{1,5}\b|/))`), notDSN},
	{"jdbc:oracle:", lazyPattern(`jdbc:oracle:\w+:[^\s/@]+` + oraclePassword), nil},
	// Without jdbc:, only the address tells Oracle's user/PASSWORD@ from a Go module or a Kerberos principal.
	{"@", lazyPattern(wordStart + `[A-Za-z][\w$#]*` + oraclePassword + `(?://\w|\((?i:description)|[\w.-]+:(?:152\d\b|\d{4,5}[/:][A-Za-z]))`), nil},
	{"-user", lazyPattern(wordStart + `--(?:proxy-)?user` + afterUserOption + userAndPassword), userAndGroup},
	// Other programs have other uses for -u.
	{"curl", lazyPattern(wordStart + `-[fikLsSv]*[uU]` + afterUserOption + `?` + userAndPassword), userAndGroup},
	{"PRIVATE KEY-----", lazyPattern(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`), nil},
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
	return maskText(hideGroups(text, authorizationValue, nil), true)
}

func maskText(text string, colonAssigns bool) string {
	for _, form := range secretForms {
		if strings.Contains(text, form.hint) {
			text = hideGroups(text, form.pattern, form.exception)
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

func hideGroups(text string, pattern, exception func() *regexp.Regexp) string {
	var masked strings.Builder
	copied := 0
	for _, match := range pattern().FindAllStringSubmatchIndex(text, -1) {
		if exception == nil || !exception().MatchString(text[match[0]:]) {
			from, to := matchedGroup(match)
			masked.WriteString(text[copied:from] + Hidden)
			copied = to
		}
	}
	return masked.String() + text[copied:]
}

// matchedGroup returns the range of the group that takes part in a match, or an empty one.
func matchedGroup(match []int) (from, to int) {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			from, to = match[i], match[i+1]
		}
	}
	return from, to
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
	from, to = matchedGroup(pattern().FindStringSubmatchIndex(rest))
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
