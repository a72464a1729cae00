package drpc

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/store/storetest"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryMethodIsGuarded(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "acl.yaml"), []byte("drpc.authorizer.acl:\n  f: {client.users: [bob], invocation.user: alice}\n"), 0o600))
	s := &Server{cfg: conf.Merge(authtest.Secured(t), conf.Config{
		"drpc.authorizer": "a.DRPCSimpleACLAuthorizer", "drpc.authorizer.acl.filename": filepath.Join(dir, "acl.yaml"), "drpc.authorizer.acl.strict": true,
		"drpc.http.filter": "basic", "gale.store.file": filepath.Join(dir, "store.db"),
	})}
	credentials, err := cluster.New(storetest.Open(t, s.cfg)).Credentials.RenewTokens(t.Context(), "t-1", "alice", nil, time.Now(), time.Hour)
	check(t, err)
	s.access, err = newAccess(s.cfg)
	check(t, err)
	s.clients, _ = listen(t)
	s.topologies, _ = listen(t)
	s.http, _ = listen(t)
	serve(t, s.Serve)

	dial := func(user, address string) *thrift.Client {
		client := thriftauth.NewDialer(conf.Merge(s.cfg, authtest.Login(t, user)), conf.DRPCTransport).Dial(address)
		t.Cleanup(func() { client.Close() })
		return client
	}
	statusOf := func(user, function string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.http.Addr().String()+"/drpc/"+function, nil)
		request.SetBasicAuth(user, authtest.Password(user))
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	if got := [...]int{statusOf("nobody", "f"), statusOf("alice", "f"), statusOf("bob", "unlisted")}; got != [...]int{401, 403, 403} {
		t.Errorf("over HTTP: %v", got)
	}

	answered := make(chan int, 1)
	go func() { answered <- statusOf("bob", "f") }()
	worker := token.DialOptions{Login: true}.Dial(s.topologies.Addr().String(), token.DRPC, func() map[string]string { return credentials })
	defer worker.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var taken storm.DRPCRequest
	for taken.RequestID == "" {
		taken, err = storm.FetchRequest.Call(ctx, worker, storm.FunctionArgs{FunctionName: "f"})
		check(t, err)
	}

	// Each method names a function, or a request for one.
	clients, topologies := s.servers(newBroker(s.cfg), slog.Default())
	for server, refused := range map[*thrift.Server]*thrift.Client{clients: dial("alice", s.clients.Addr().String()), topologies: dial("bob", s.topologies.Addr().String())} {
		for _, m := range server.Methods() {
			subject := "f"
			if m.Args.Field(0).Name == "ID" {
				subject = taken.RequestID
			}
			if err := refused.Invoke(ctx, m, authtest.ArgsFor(m, subject, subject), reflect.New(m.Result).Interface()); !authtest.IsRefusal(err) {
				t.Errorf("%s: %v", m.Name, err)
			}
		}
	}
	_, err = storm.Result.Call(ctx, worker, storm.ResultArgs{ID: taken.RequestID})
	check(t, err)
	if <-answered != http.StatusOK {
		t.Error("the worker's result has not reached the caller")
	}
}
