package store

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/conf"
)

// withOptions returns the configuration of a daemon, or of a command, from options in which DIR has the JAAS files.
func withOptions(t *testing.T, daemon string, options ...string) conf.Config {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a":        `Client { M required username="a" password="p"; }; Own { M required username="own" password="p"; };`,
		"b":        "\uFEFFClient {\r\n M required username=\"b\" password=\"p\";\r\n};\r\n",
		"none":     `StormClient { M required username="c" password="p"; };`,
		"half":     `Client { M required username="a"; };`,
		"kerberos": `Client { M required useKeyTab=true keyTab="/absent" principal="storm@A"; };`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i := range options {
		options[i] = strings.NewReplacer("DIR", dir, "JAAS", conf.LoginConfig.Name).Replace(options[i])
	}
	cfg, err := conf.ParseOptions(options)
	if err != nil {
		t.Fatal(err)
	}
	return conf.ForDaemon(cfg, daemon)
}

func TestTheLoginIsFoundWhereStormHasIt(t *testing.T) {
	t.Setenv("KRB5_CONFIG", os.DevNull)
	const digest = "storm.zookeeper.auth.scheme=digest|storm.zookeeper.auth.payload=u:p|"
	for _, c := range []struct{ daemon, options, want string }{
		{"nimbus", "JAAS=DIR/a", "sasl:a closed"},
		{"nimbus", "JAAS=DIR/none", " open"},
		{"nimbus", "JAAS=DIR/a|nimbus.childopts=-Xmx1g -DJAAS=DIR/b", "sasl:b closed"},
		{"nimbus", `nimbus.childopts=["-DJAAS==file:DIR/b"]`, "sasl:b closed"},
		{"nimbus", "JAAS=DIR/a|nimbus.childopts=-DJAAS=DIR/none", " open"},
		{"nimbus", "JAAS=DIR/a|nimbus.childopts=-Dzookeeper.sasl.client=no", " open"},
		{"nimbus", "JAAS=DIR/a|nimbus.childopts=-Dzookeeper.sasl.clientconfig=Own", "sasl:own closed"},
		{"nimbus", "JAAS=DIR/a|gale.dialect=jstorm", "sasl:a open"},
		{"supervisor", "nimbus.childopts=-DJAAS=DIR/a|supervisor.childopts=-DJAAS=DIR/b", "sasl:b closed"},
		{"supervisor", "nimbus.childopts=-DJAAS=DIR/a", " open"},
		{"", "JAAS=DIR/none|nimbus.childopts=-DJAAS=DIR/a", "sasl:a closed"},
		{"", "JAAS=DIR/b|nimbus.childopts=-DJAAS=DIR/a", "sasl:b closed"},
		{"", "nimbus.childopts=-DJAAS=DIR/absent", " open"},
		{"nimbus", digest + "JAAS=DIR/a", " closed"},
		{"nimbus", digest + "nimbus.childopts=-DJAAS=DIR/a", "sasl:a closed"},
		{"nimbus", "storm.zookeeper.auth.scheme=sasl|JAAS=DIR/a", "sasl:a closed"},
		{"nimbus", "storm.zookeeper.auth.scheme=sasl|JAAS=DIR/none", "a JAAS file with the section Client"},
		{"nimbus", "JAAS=DIR/b|zookeeper.sasl.clientconfig=Own", "a JAAS file with the section Own"},
		{"nimbus", "nimbus.childopts=-DJAAS=DIR/absent", "no such file or directory"},
		{"nimbus", "JAAS=DIR/half", "needs a password too"},
		{"nimbus", "JAAS=DIR/kerberos", "keyTab of the JAAS section: open /absent: no such file or directory"},
		{"nimbus", "JAAS=DIR/a|storm.zookeeper.superACL=storm", "such as sasl:storm or digest:storm:HASH"},
	} {
		r, err := rightsOf(withOptions(t, c.daemon, strings.Split(c.options, "|")...))
		got := map[bool]string{true: " closed", false: " open"}[r.closed]
		if r.sasl != nil {
			got = "sasl:" + r.sasl.user() + got
		}
		if err != nil && !strings.HasSuffix(err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%s with %s: got %q, %v; want %q", c.daemon, c.options, got, err, c.want)
		}
	}
}

func TestTheServersPrincipalFollowsTheClientsProperties(t *testing.T) {
	t.Setenv("JAVA_TOOL_OPTIONS", "-Dzookeeper.sasl.client.canonicalize.hostname=false -Dzookeeper.sasl.client.username=first")
	for options, want := range map[string]string{
		"":                                    "first/zk1.example",
		"-Dzookeeper.sasl.client.username=zk": "zk/zk1.example",
		"-Dzookeeper.server.realm=B":          "first/zk1.example@B",
		"-Dzookeeper.server.realm=B -Dzookeeper.server.principal=zk/all@A": "zk/all@A",
	} {
		l := saslLogin{cfg: withOptions(t, "drpc", "drpc.childopts="+options)}
		if got := l.serverPrincipal(t.Context(), "ZK1.example.", net.IPv4(127, 0, 0, 1)); got != want {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
}

// FuzzLoginReplies checks that no reply but a proof of the password ends a login.
func FuzzLoginReplies(f *testing.F) {
	reply := func(token string) []byte { return withLength(append(make([]byte, 16), withLength([]byte(token))...)) }
	f.Add(append(reply(`nonce="n",realm="r"`), reply("rspauth=0")...))
	f.Add(reply(""))
	f.Fuzz(func(t *testing.T, replies []byte) {
		step := sasl.DigestClient(sasl.Login{Name: "a"}, "p", digestURI)
		first, _, _ := step(nil)
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(replies), io.Discard}
		if exchangeTokens(conn, step, first) == nil {
			t.Errorf("%q has logged in", replies)
		}
	})
}
