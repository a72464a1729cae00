package connectors

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/integration/internal/fixture"
)

// helperAddr is where testdata/Helper.java listens.
const helperAddr = "127.0.0.1:7070"

// tryJava has a system's own client do something.
func tryJava(words ...string) (items []string, _ error) {
	request, err := http.NewRequest(http.MethodPost, "http://"+helperAddr, strings.NewReader(strings.Join(words, "\n")))
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(string(text))
	}
	items = strings.Split(string(text), "\x00")
	return items[:len(items)-1], err
}

func java(t *testing.T, words ...string) []string {
	t.Helper()
	items, err := tryJava(words...)
	fixture.Check(t, err)
	return items
}

// untilJava waits for an answer.
func untilJava(t *testing.T, answer string, words ...string) {
	t.Helper()
	fixture.Until(t, strings.Join(words, " ")+" gives "+answer, func() bool { return javaSays(answer, words...) })
}

func javaSays(answer string, words ...string) bool {
	items, err := tryJava(words...)
	return err == nil && strings.Join(items, " ") == answer
}

// startGateway puts TLS and the password of the user gale before a server that cannot check one, and returns its URL.
func startGateway(t *testing.T, id fixture.Identity, server string, adapt func(*http.Request)) string {
	t.Helper()
	target, err := url.Parse(server)
	fixture.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = &http.Transport{TLSClientConfig: id.Client}, log.New(io.Discard, "", 0)
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "gale" || password != fixture.Password {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		adapt(r)
		proxy.ServeHTTP(w, r)
	}))
	pair, err := tls.LoadX509KeyPair(id.Certificate, id.Key)
	fixture.Check(t, err)
	gateway.TLS, gateway.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{pair}}, proxy.ErrorLog
	gateway.StartTLS()
	t.Cleanup(gateway.Close)
	return gateway.URL
}

// submitFlux starts gale dev with a Flux file, which can use the password env:PASSWORD.
func submitFlux(t *testing.T, gale, flux string) {
	t.Helper()
	t.Setenv("PASSWORD", fixture.Password)
	fixture.Start(t, "gale dev", exec.Command(gale, "dev", "--dir", t.TempDir())).UntilPrinted("Nimbus is ready")
	fixture.Run(t, galeCommand(t, gale, "submit", fixture.WriteFile(t, filepath.Join(t.TempDir(), "flux.yaml"), flux), "flux"))
}

// fakeKafka has the topics "in" and "out". The first holds the numbers before end, as keys and values.
func fakeKafka(t *testing.T, end int) (_ broker, address string) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	fixture.Check(t, err)
	t.Cleanup(cluster.Close)
	b := broker{t: t}
	b.client, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	fixture.Check(t, err)
	t.Cleanup(b.client.Close)
	b.put("in", 0, end, number)
	return b, cluster.ListenAddrs()[0]
}

// fluxSpout begins a Flux file whose spout "in" emits the numbers before end.
func fluxSpout(t *testing.T, end int) string {
	_, address := fakeKafka(t, end)
	return `spouts: [{id: in, className: gale.connector.kafka, constructorArgs: [{brokers: ["` + address + `"], topics: [in], group: g}]}]` + "\n"
}
