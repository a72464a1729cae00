// Package jaas reads Java's login configuration.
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
	Server    = "StormServer"
	Client    = "StormClient"
	ZooKeeper = "Client"
)

const maxFileSize = 1 << 20

// Section holds the options of all its modules.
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

// Find returns a section of the file that cfg names, or nil if either is absent.
func Find(cfg conf.Config, name string) (Section, error) {
	path := conf.LoginConfig.Get(cfg)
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
	return sections[name], nil
}

// Require is like [Find], for a section that must be there.
func Require(cfg conf.Config, name string) (Section, error) {
	section, err := Find(cfg, name)
	if err == nil && section == nil {
		err = fmt.Errorf("%s must name a JAAS file with the section %s", conf.LoginConfig.Name, name)
	}
	return section, err
}

// A parser keeps its first error, which never quotes the text: that may be a password.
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

// advance takes text in quotes for a word. Go's rules for strings would refuse Java's escapes.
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

// expand knows those of Java's properties that do not depend on a JVM.
func expand(value string) string {
	home, _ := os.UserHomeDir()
	return strings.NewReplacer("${user.home}", home, "${user.name}", os.Getenv("USER"), "${/}", "/").Replace(value)
}
