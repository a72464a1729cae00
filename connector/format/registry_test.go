package format

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/gale/gale/connector"
)

func startRegistry(t testing.TB, kind string) (*srfake.Registry, connector.Format) {
	server := srfake.New()
	t.Cleanup(server.Close)
	return server, connector.Format{Type: kind, Registry: &connector.SchemaRegistry{URLs: []string{server.URL()}}}
}

func withID(id uint32, rest string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), rest...)
}

func answerWith(status int, body string) srfake.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	}
}

func TestFailuresOfTheRegistryAreWaitedOut(t *testing.T) {
	for _, c := range []struct {
		status    int
		body, why string
	}{
		{0, "", "EOF"},
		{500, `{"error_code":50001,"message":"Error in the backend"}`, "500: Error in the backend"},
		{401, `{"error_code":40101,"message":"Unauthorized"}`, "check user and password"},
		{404, `<html>Not Found</html>`, "check that urls"},
		{404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, "check that urls"},
		{409, `{"error_code":409,"message":"incompatible"}`, "make the schema compatible"},
		{200, `{}`, "check that urls"},
		{200, `<html>Log in</html>`, "unable to decode"},
		{200, strings.Repeat(" ", maxSchemaBytes+1), "too large"},
	} {
		t.Run(c.why, func(t *testing.T) {
			t.Parallel()
			server, f := startRegistry(t, "avro")
			task, reports := newTask(t, "a.avsc", `"long"`), 0
			task.report = func(err error) {
				wantError(t, err, c.why)
				reports++
				server.ClearInterceptors()
			}
			sink := f
			sink.Schema = "a.avsc"
			server.Intercept(answerWith(c.status, c.body))
			payload, err := task.encoder(sink)(num(7))
			check(t, err)
			server.Intercept(answerWith(c.status, c.body))
			got, err := task.decoder(f)(payload)
			wantOutcome(t, "the payload", got, err, num(7))
			if reports != 2 {
				t.Errorf("%d errors are reported", reports)
			}
		})
	}
}

func TestWaitingEndsWithTheTask(t *testing.T) {
	server, f := startRegistry(t, "avro")
	task := newTask(t)
	task.report = func(err error) { wantError(t, err, `"orders-value".*register a schema`); task.stop() }
	_, encodeErr := task.encoder(f)(num(1))

	server.Intercept(answerWith(503, ""))
	task = newTask(t)
	task.report = func(error) { task.stop() }
	if _, err := task.decoder(f)(withID(1, "")); !errors.Is(err, context.Canceled) || !errors.Is(encodeErr, context.Canceled) {
		t.Errorf("got %v and %v", err, encodeErr)
	}
}

func TestUnusableSchemaIDsFailTheRecord(t *testing.T) {
	server, f := startRegistry(t, "avro")
	server.SeedSchema("proto", 1, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: "message M {}"})
	server.SeedSchema("broken", 1, 3, sr.Schema{Schema: `"nothing"`})
	var requests atomic.Int32
	server.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	d, err := NewDecoder(newTask(t).Task, f, []Field{{Name: "v", Path: "$"}})
	check(t, err)
	defer d.Close()
	into := make([]value, 1)
	for range 10 {
		wantError(t, d.Decode(withID(1, "\x02"), into), "schema 1: the registry does not know it")
		wantError(t, d.Decode(withID(2, ""), into), "PROTOBUF, but the format's is AVRO")
		wantError(t, d.Decode(withID(3, ""), into), "no schema of Avro")
		for _, payload := range [][]byte{{}, {0, 0}, []byte(`{"id":1}`), withID(1<<31, "")} {
			wantError(t, d.Decode(payload, into), "does not begin with")
		}
	}

	server.SeedSchema("late", 1, 1, sr.Schema{Schema: `"long"`})
	d.failedIDs[1] = cachedError{d.failedIDs[1].err, time.Now()}
	for range 10 {
		wantOutcome(t, "a schema that has come late", num(1), d.Decode(withID(1, "\x02"), into), into[0])
	}
	if requests.Load() != 4 {
		t.Errorf("%d requests", requests.Load())
	}
	for id := range 2 * maxCached {
		putBounded(d.failedIDs, id, cachedError{})
	}
	if len(d.failedIDs) != maxCached {
		t.Errorf("%d ids are kept", len(d.failedIDs))
	}
}

func TestOtherServersTakeOver(t *testing.T) {
	failing, f := startRegistry(t, "avro")
	lagging, _ := startRegistry(t, "avro")
	good, _ := startRegistry(t, "avro")
	failing.Intercept(answerWith(503, ""))
	good.SeedSchema("s", 1, 1, sr.Schema{Schema: `"long"`})
	f.Registry.URLs = append(f.Registry.URLs, lagging.URL(), good.URL())
	task := newTask(t)
	task.report = func(err error) { wantError(t, err, "503") }
	got, err := task.decoder(f)(withID(1, "\x02"))
	wantOutcome(t, "the payload", got, err, num(1))
}

func TestTLSAndAPasswordThatChanges(t *testing.T) {
	server, f := startRegistry(t, "json")
	server.SeedSchema("orders-value", 1, 7, sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`})
	target, err := url.Parse(server.URL())
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	gateway := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "gale" || password != "s3cret new" {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	gateway.Config.ErrorLog = log.New(io.Discard, "", 0)
	gateway.StartTLS()
	defer gateway.Close()

	task := newTask(t, "password", "s3cret old", "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))
	task.report = func(err error) {
		wantError(t, err, "401")
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("the password shows: %v", err)
		}
		task.write("password", "s3cret new\n")
	}
	f.Registry = &connector.SchemaRegistry{URLs: []string{gateway.URL}, User: "gale", Password: "file:password", TLS: &connector.TLS{CA: "ca.pem"}}
	payload, err := task.encoder(f)(object("id", num(1)))
	wantOutcome(t, "the payload", str(string(payload)), err, str(string(withID(7, `{"id":1}`))))
	got, err := task.decoder(f)(payload)
	wantOutcome(t, "its value", got, err, object("id", num(1)))

	f.Registry.TLS = nil
	task.report = func(err error) { wantError(t, err, "certificate"); task.stop() }
	_, err = task.decoder(f)(payload)
	wantError(t, err, "canceled")
}

func TestAvroReferences(t *testing.T) {
	server, f := startRegistry(t, "avro")
	suit := sr.SchemaReference{Name: "n.Suit", Subject: "suit", Version: 1}
	server.SeedSchema("suit", 1, 1, sr.Schema{Schema: `{"type":"enum","name":"n.Suit","symbols":["A","B"]}`})
	server.SeedSchema("card", 1, 2, sr.Schema{References: []sr.SchemaReference{suit},
		Schema: `{"type":"record","name":"Card","namespace":"n","fields":[{"name":"suit","type":"Suit","default":"B"}]}`})
	server.SeedSchema("orders-value", 1, 3, sr.Schema{Schema: `["n.Suit","n.Card"]`, References: []sr.SchemaReference{{Name: "n.Card", Subject: "card", Version: 1}, suit}})
	task := newTask(t)
	payload, err := task.encoder(f)(object())
	wantOutcome(t, "the payload", str(string(payload)), err, str(string(withID(3, "\x02\x02"))))
	got, err := task.decoder(f)(payload)
	wantOutcome(t, "its value", got, err, object("suit", str("B")))

	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/subjects/suit/") &&
			answerWith(200, `{"schema":"\"int\"","references":[{"name":"n.Suit","subject":"suit","version":1}]}`)(w, r)
	})
	_, err = task.decoder(f)(payload)
	wantError(t, err, "refers to itself")
}

func TestASchemaThatIsThereNeedsNoRightToWrite(t *testing.T) {
	server, f := startRegistry(t, "avro")
	server.SeedSchema("orders-value", 1, 5, sr.Schema{Schema: `"long"`})
	server.SeedSchema("orders-value", 2, 6, sr.Schema{Schema: `"double"`})
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/versions") && answerWith(403, "")(w, r)
	})
	f.Schema = "a.avsc"
	payload, err := newTask(t, "a.avsc", `"long"`).encoder(f)(num(1))
	wantOutcome(t, "the payload", str(string(payload)), err, str(string(withID(5, "\x02"))))
}
