package conf

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// lazyPattern compiles a pattern on first use, since every user's program links this package and most never mask
// anything.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

const (
	wordStart = `(?:^|[\s"'=,(\[])`
	// A password does not start with two slashes, which follow a URL's scheme.
	dsnPassword = `(?:[^\s/"]|/[^\s/"])[^\s"]*?`
	// toLastAt extends a password past an @ within it, but not into the parameters or the next address.
	toLastAt       = `(?:@[^\s",;?(]*)?`
	oraclePassword = `/("[^"]+"|[^\s"]+?` + toLastAt + `)@`
	// userAndPassword is the argument of an option, on a command line or in a list.
	userAndPassword = `(?:\\"[^\s:"]*:(.+?)\\"|"[^\s:"]*:([^"]+)"|'[^\s:']*:([^']+)'|[^\s:"'=]*:(?:"([^"]+)"|'([^']+)'|([^\s"]+)))`
	afterUserOption = `(?: +|=|["'], ?)`
)

var (
	// notDSN matches what only looks like a DSN: a path in a Go module, and an Oracle URL, which has a pattern of its
	// own.
	notDSN = lazyPattern(`^\W?(?:jdbc:oracle:|[^\s@]*@v\d+\.\d+\.\d+[/+-])`)
	// userAndGroup matches the argument of Docker's --user, which holds no password.
	userAndGroup = lazyPattern(`^\W?-[\w-]+\W+(?:\d+:\d+(?:[\s"']|$)|\(id )`)
)

// secretForms find secrets by their position, where no name announces them. The secret is the one capture group that
// matched, unless the exception matches at the same place. Every log line passes through here, so a pattern runs only
// on a text that contains its hint.
var secretForms = []struct {
	hint               string
	pattern, exception func() *regexp.Regexp
}{
	// MySQL's user:PASSWORD@tcp(host)/db has an unmistakable end, so the password may hold any character.
	{")/", lazyPattern(`(?:` + wordStart + `|://)[\w.@%+-]*:(` + dsnPassword + `)@[\w-]*\([^\s()]*\)/`), nil},
	// If that password has spaces, the user is the last word with a colon, unless that word is a time or FILE:LINE.
	{")/", lazyPattern(wordStart + `[A-Za-z_][\w.@%+-]*:(` + dsnPassword + `(?: +[^\s":]*?){0,8}?)@[\w-]*\([^\s()]*\)/`), lazyPattern(`^\W?[\w-]+[.-][\w.-]+:[\d:.Z+-]+,? `)},
	// The password in a URL may hold a slash, unless the text then reads as a port and a path.
	{"@", lazyPattern(`://[^\s:/@"\[]*:([^\s/"]+|\d*[^\s\d/",;?][^\s@"]*)@`), nil},
	// A URL's user without a password is often a token.
	{"@", lazyPattern(`://([^\s:/@"?,;]+)@`), nil},
	// These are user:PASSWORD@tcp(host), user:PASSWORD@/db and user:PASSWORD@host:port. The digest of a container image
	// does not pass for a port.
	{"@", lazyPattern(wordStart + `[\w.@%+-]*:(` + dsnPassword + toLastAt + `)@(?:[\w-]+\(|/|[\w.-]+(?::\d{1,5}\b|/))`), notDSN},
	{"jdbc:oracle:", lazyPattern(`jdbc:oracle:\w+:[^\s/@]+` + oraclePassword), nil},
	// Without jdbc:, only the address tells Oracle's user/PASSWORD@ from a Go module or a Kerberos principal.
	{"@", lazyPattern(wordStart + `[A-Za-z][\w$#]*` + oraclePassword + `(?://\w|\((?i:description)|[\w.-]+:(?:152\d\b|\d{4,5}[/:][A-Za-z]))`), nil},
	{"-user", lazyPattern(wordStart + `--(?:proxy-)?user` + afterUserOption + userAndPassword), userAndGroup},
	// Only curl's -u is masked, since other programs use -u for other things.
	{"curl", lazyPattern(wordStart + `-[fikLsSv]*[uU]` + afterUserOption + `?` + userAndPassword), userAndGroup},
	{"PRIVATE KEY-----", lazyPattern(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)(?:-----END|$)`), nil},
}

const quotedValue = `\\"(.*?)\\"|"((?:[^"\\]|\\.)*)"|'([^']*)'`

// These patterns match what follows the name of a secret. The secret is the one capture group that matched.
var (
	// A name in quotes is a key of JSON, of Python, or of the Clojure maps that Storm 1 logs.
	afterQuotedName = lazyPattern(`^\\?["'](?:\s*:\s*(?:` + quotedValue + `|([^\s,{}\[\]]+))| (?:` + quotedValue + `))`)
	afterEquals     = lazyPattern(`^(?:=| += *)(?:` + quotedValue + `|\{([^}]*)\}|((?:(?:Bearer|Basic) )?\S+))`)
	afterOption     = lazyPattern(`^ +(?:` + quotedValue + `|([^\s-]\S*))`)
	afterColon      = lazyPattern(`^: *(?:` + quotedValue + `|([^\s"][^\r\n"]*))`)
	// valueEnd finds the next parameter, or the quote that closes the surrounding text. Anywhere else, these characters
	// may be part of a password.
	valueEnd = lazyPattern(`[&;][\w.-]+=|;(?:[A-Z][a-z]+)?$|\\?["'](?:[,}\]]|$)|,$`)

	authorizationValue = lazyPattern(`^(?:Bearer|Basic) (\S+)$`)
)

// MaskedText returns text with everything that looks like a secret replaced by [Hidden].
func MaskedText(text string) string { return maskText(text, false) }

// maskSetting is like [MaskedText], but also treats "name: value" as an assignment. In a log, that form is more often
// an error message about a key.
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

// matchedGroup returns the range of the capture group that matched, or an empty range.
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

// secretAfter returns the range in rest that holds the value of name, or an empty range if that is not a secret.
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

// valuePattern returns the pattern for the value after a name, or nil if no value follows.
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

// isSecretParameter recognizes the names that mean a secret only in the query of a URL.
func isSecretParameter(before, name string) bool {
	if !strings.HasSuffix(before, "?") && !strings.HasSuffix(before, "&") {
		return false
	}
	name = strings.ToLower(name)
	return name == "key" || name == "sig" || strings.HasSuffix(name, "signature")
}
