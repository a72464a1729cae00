package maven

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	centralID  = "central"
	centralURL = "https://repo.maven.apache.org/maven2"
)

type settings struct {
	Mirrors []mirror `xml:"mirrors>mirror"`
	Servers []struct {
		ID       string `xml:"id"`
		User     string `xml:"username"`
		Password string `xml:"password"`
	} `xml:"servers>server"`
	Proxies []struct {
		Active   string `xml:"active"`
		Host     string `xml:"host"`
		Port     string `xml:"port"`
		User     string `xml:"username"`
		Password string `xml:"password"`
		Except   string `xml:"nonProxyHosts"`
	} `xml:"proxies>proxy"`
}

type mirror struct {
	ID  string `xml:"id"`
	Of  string `xml:"mirrorOf"`
	URL string `xml:"url"`
}

// SettingsFiles returns the paths of the user's settings.xml, and then of the installed Maven's.
func SettingsFiles() (files []string) {
	if home, err := os.UserHomeDir(); err == nil {
		files = append(files, filepath.Join(home, ".m2", "settings.xml"))
	}
	home := cmp.Or(os.Getenv("MAVEN_HOME"), os.Getenv("M2_HOME"))
	if program, err := exec.LookPath("mvn"); err == nil && home == "" {
		program, err = filepath.EvalSymlinks(program)
		if err == nil {
			home = filepath.Dir(filepath.Dir(program))
		}
	}
	if home != "" {
		files = append(files, filepath.Join(home, "conf", "settings.xml"))
	}
	return files
}

// Open returns the repository at an address, or else Maven Central or its mirror in these settings.
func Open(address string, files []string) (*Repository, error) {
	var all settings
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err == nil {
			// Decoding appends to the lists.
			err = decodeXML(expandEnvironment(data), &all)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	chosen := mirror{URL: address}
	if address == "" {
		chosen = all.mirrorOfCentral()
	}
	parsed, err := url.Parse(strings.TrimSpace(chosen.URL))
	if err != nil || !slices.Contains([]string{"http", "https", "file"}, parsed.Scheme) {
		return nil, errors.New("the address of the Maven repository must be a URL with the scheme https, http or file")
	}
	r := &Repository{URL: parsed, poms: map[Artifact]*pom{}}
	for _, server := range slices.Backward(all.Servers) {
		if server.ID == chosen.ID && server.User != "" {
			r.URL.User = url.UserPassword(server.User, server.Password)
		}
	}
	for _, proxy := range slices.Backward(all.Proxies) {
		excepted := slices.ContainsFunc(strings.Split(proxy.Except, "|"), func(pattern string) bool {
			ok, _ := path.Match(strings.TrimSpace(pattern), parsed.Hostname())
			return ok
		})
		if strings.TrimSpace(proxy.Active) != "false" && !excepted {
			r.Proxy = &url.URL{Scheme: "http", Host: net.JoinHostPort(strings.TrimSpace(proxy.Host), cmp.Or(strings.TrimSpace(proxy.Port), "8080"))}
			if proxy.User != "" {
				r.Proxy.User = url.UserPassword(proxy.User, proxy.Password)
			}
		}
	}
	return r, nil
}

// mirrorOfCentral returns the mirror of Maven Central, or Central itself. As in Maven, a mirror of exactly
// "central" wins over the first one whose pattern matches.
func (s settings) mirrorOfCentral() mirror {
	if i := slices.IndexFunc(s.Mirrors, func(m mirror) bool { return strings.TrimSpace(m.Of) == centralID }); i >= 0 {
		return s.Mirrors[i]
	}
	for _, m := range s.Mirrors {
		patterns := strings.Split(strings.Join(strings.Fields(m.Of), ""), ",")
		if !slices.Contains(patterns, "!"+centralID) && slices.ContainsFunc(patterns, func(p string) bool { return p == "*" || p == "external:*" || p == centralID }) {
			return m
		}
	}
	return mirror{ID: centralID, URL: centralURL}
}

func expandEnvironment(data []byte) []byte {
	return regexp.MustCompile(`\$\{(env\.\w+|user\.home)\}`).ReplaceAllFunc(data, func(match []byte) []byte {
		name := strings.TrimPrefix(string(match[2:len(match)-1]), "env.")
		var escaped bytes.Buffer
		_ = xml.EscapeText(&escaped, []byte(os.Getenv(strings.Replace(name, "user.home", "HOME", 1)))) // a buffer does not fail
		return escaped.Bytes()
	})
}

// decodeXML is as forgiving as Maven: old POMs have entities of HTML, and Latin-1 whatever they declare.
func decodeXML(data []byte, v any) error {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("?"))
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.Strict = false
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder.Decode(v)
}
