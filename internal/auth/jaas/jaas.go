// Package jaas reads JAAS files, in which Storm keeps the passwords and keytab locations for logins.
package jaas

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/scanner"
	"unicode"

	"github.com/gale/gale/internal/conf"
)

// The sections that Storm reads.
const (
	PacemakerDigest = "PacemakerDigest"
	PacemakerClient = "PacemakerClient"
	Server          = "StormServer"
	Client          = "StormClient"
	ZooKeeper       = "Client"
)

const maxFileSize = 1 << 20

// Section holds the options of all login modules in one section of the file. It also holds
// java.security.krb5.conf if that is set, since Java applies it to every section.
type Section map[string]string

// Users returns the passwords that a server's section lists as user_NAME.
func (s Section) Users() map[string]string {
	users := map[string]string{}
	for option, password := range s {
		if name, ok := strings.CutPrefix(option, "user_"); ok {
			users[name] = password
		}
	}
	return users
}

// Find returns a section of the file in java.security.auth.login.config. It returns nil if the key is unset or the
// section is absent.
func Find(cfg conf.Config, name string) (Section, error) {
	return FindIn(cfg, conf.LoginConfig.Get(cfg), name)
}

// FindIn is like [Find], for the file at path.
func FindIn(cfg conf.Config, path, name string) (Section, error) {
	if path == "" {
		return nil, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", conf.LoginConfig.Name, err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil || len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: %w", conf.LoginConfig.Name, cmp.Or(err, fmt.Errorf("%s has more than 1 MiB", path)))
	}
	sections, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	section := sections[name]
	if krb5, set := conf.Krb5Conf.Property(cfg); set && section != nil {
		section[conf.Krb5Conf.Name] = krb5
	}
	return section, nil
}

// Require is like [Find], for a section that must be there.
func Require(cfg conf.Config, name string) (Section, error) {
	section, err := Find(cfg, name)
	if err == nil && section == nil {
		err = fmt.Errorf("%s must name a JAAS file with the section %s", conf.LoginConfig.Name, name)
	}
	return section, err
}

// A parser keeps its first error. Errors never quote the text, which may be a password.
type parser struct {
	scanner.Scanner
	token rune
	text  string
	err   error
}

func parse(text []byte) (map[string]Section, error) {
	p := new(parser)
	p.Init(bytes.NewReader(text))
	p.Mode = scanner.ScanIdents | scanner.ScanComments | scanner.SkipComments
	p.IsIdentRune = func(r rune, _ int) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("$_-.*", r)
	}
	p.Error = func(_ *scanner.Scanner, message string) { p.fail(message) }
	sections := map[string]Section{}
	for p.advance(); p.token != scanner.EOF && p.err == nil; {
		section := Section{}
		sections[p.take(scanner.Ident, "the name of a section")] = section
		p.take('{', "{")
		for p.token != '}' && p.err == nil {
			p.take(scanner.Ident, "the class of a login module, or }")
			p.take(scanner.Ident, "required, or another flag")
			for p.token != ';' && p.err == nil {
				option := p.take(scanner.Ident, "an option, or ;")
				p.take('=', "=")
				section[option] = expand(p.take(scanner.Ident, "a value in quotes"))
			}
			p.advance()
		}
		p.advance()
		p.take(';', "; after }")
	}
	return sections, p.err
}

func (p *parser) fail(message string) {
	p.err = cmp.Or(p.err, fmt.Errorf("%d: %s", p.Pos().Line, message))
}

func (p *parser) take(token rune, what string) string {
	text := p.text
	if p.token != token {
		p.fail("want " + what)
	}
	p.advance()
	return text
}

// advance reads the next token, and treats a quoted string as an identifier. It reads strings itself, since Go's rules
// would refuse Java's escapes.
func (p *parser) advance() {
	p.token = p.Scan()
	p.text = p.TokenText()
	if p.token != '"' && p.token != '\'' {
		return
	}
	var text strings.Builder
	for r := p.Next(); r != p.token; r = p.Next() {
		if r == '\n' || r == scanner.EOF {
			p.fail("a quote is not closed")
			return
		}
		if r == '\\' {
			r = p.Next()
			if strings.ContainsRune("abfnrtv", r) {
				r = rune("\a\b\f\n\r\t\v"[strings.IndexRune("abfnrtv", r)])
			}
		}
		text.WriteRune(r)
	}
	p.token, p.text = scanner.Ident, text.String()
}

// expand replaces those of Java's system properties that do not depend on a JVM.
func expand(value string) string {
	home, _ := os.UserHomeDir()
	return strings.NewReplacer("${user.home}", home, "${user.name}", os.Getenv("USER"), "${/}", "/").Replace(value)
}
