package conf

import (
	"slices"
	"strings"
)

// Hidden stands in for a secret.
const Hidden = "*****"

// These patterns recognize the name of a secret, after it is put in lower case and stripped of separators.
var (
	secretParts = []string{
		"password", "passwd", "passphrase", "secret", "webhook", "authpayload", "jaasconfig", "apikey", "accesskey", "privatekey",
	}
	secretEndings = []string{
		"token", "pwd", "pass", "pw", "auth", "authorization", "cookie", "userinfo", "superacl",
		"accountkey", "appkey", "authkey", "encryptionkey", "licensekey", "masterkey", "sharedkey", "signingkey", "subscriptionkey",
	}
	plainEndings = []string{"bypass", "compass"}
)

func isSeparator(r rune) bool { return r == '.' || r == '_' || r == '-' || r == ' ' }

func isSecretName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), isSeparator)
	joined := strings.TrimRight(strings.Join(words, ""), "0123456789")
	endsIn := func(ending string) bool { return strings.HasSuffix(joined, ending) }
	return slices.Contains(words, "pwd") || slices.Contains(words, "pass") ||
		slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(joined, part) }) ||
		slices.ContainsFunc(secretEndings, endsIn) && !slices.ContainsFunc(plainEndings, endsIn)
}

// isSecretKey also matches names that end in "credentials". isSecretName does not, because within a text, such as a
// bucket's URL, that word mostly says where the credentials come from.
func isSecretKey(key string) bool {
	// Storm's client reads these class names from Nimbus when it uploads credentials.
	if key == "topology.auto-credentials" {
		return false
	}
	return isSecretName(key) || strings.HasSuffix(strings.TrimSuffix(strings.ToLower(key), "s"), "credential")
}

// Masked returns a copy of c in which everything that looks like a secret is replaced by [Hidden].
func Masked(c Config) Config { return maskMap(c) }

func mask(v any) any {
	switch v := v.(type) {
	case string:
		return maskSetting(v)
	case []any:
		return maskList(v)
	case map[string]any:
		return maskMap(v)
	}
	return v
}

// hide replaces a value by [Hidden]. It keeps a null or a boolean, since neither can hold a secret.
func hide(v any) any {
	if _, isSwitch := v.(bool); isSwitch || v == nil {
		return v
	}
	return Hidden
}

func maskMap(m map[string]any) map[string]any {
	// A header or a property is often written as {name: N, value: V}.
	namesSecret := slices.ContainsFunc([]string{"name", "key"}, func(field string) bool {
		name, _ := m[field].(string)
		return isSecretKey(name)
	})
	masked := make(map[string]any, len(m))
	for key, value := range m {
		if isSecretKey(key) || namesSecret && key == "value" {
			masked[MaskedText(key)] = hide(value)
		} else {
			masked[MaskedText(key)] = mask(value)
		}
	}
	return masked
}

// maskList masks each item. It also hides the argument after an option such as --password, and the password in the
// argument of --user.
func maskList(list []any) []any {
	masked, option := make([]any, len(list)), ""
	for i, item := range list {
		if strings.HasPrefix(option, "-") && !strings.ContainsAny(option, "= ") && isSecretName(option) {
			masked[i] = hide(item)
		} else if user, ok := userWithPassword(list[0], option, item); ok {
			masked[i] = user + ":" + Hidden
		} else {
			masked[i] = mask(item)
		}
		option, _ = item.(string)
	}
	return masked
}

// userWithPassword returns the user of an argument that is user:PASSWORD.
func userWithPassword(program any, option string, argument any) (user string, ok bool) {
	name, _ := program.(string)
	text, _ := argument.(string)
	takesUser := option == "--user" || option == "--proxy-user" || strings.HasSuffix(name, "curl") && strings.EqualFold(option, "-u")
	user, password, _ := strings.Cut(text, ":")
	return user, takesUser && password != "" && !userAndGroup().MatchString(option+" "+text)
}
