package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/urfave/cli/v2"
	"go.uber.org/goleak"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func TestMain(m *testing.M) {
	// The first call of signal.Notify starts a goroutine for good.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"))
}

func TestFlagsGoAnywhere(t *testing.T) {
	app := &cli.App{Commands: []*cli.Command{killVerb(), submitVerb(), devVerb(), updateVerb(), planVerb()}}
	for line, want := range map[string]string{
		"kill a -w 0 -i b":                         "kill -w 0 -i -- a b",
		"-c k=v kill a --config=f --wait 1":        "kill -c k=v --config=f --wait 1 -- a",
		"kill a -w0 -wait 1":                       "kill -w 0 -wait 1 -- a",
		"kill 007 -w=08 -w 09 -c 01":               "kill -w=8 -w 9 -c 01 -- 007",
		"kill -- -a":                               "kill -- -a",
		"kill a --help":                            "kill --help",
		"submit pkg --platform x name -w 1 -c k=v": "submit --platform x -c k=v -- pkg name -w 1",
		"submit pkg name -h -- -c own":             "submit -- pkg name -h -c own",
		"submit t.yaml name --filter f":            "submit --filter f -- t.yaml name",
		"dev --dir d pkg --dir own":                "dev --dir d -- pkg --dir own",
		"submit -config a pkg name -config b":      "submit -config a -- pkg name -config b",
		"submit pkg name -config=b --config a":     "submit --config a -- pkg name -config=b",
		"update name pkg --replace-args":           "update --replace-args -- name pkg",
		"submit pkg name --fresh":                  "submit --fresh -- pkg name",
		"update name pkg --canary 1 -v":            "update --canary 1 -- name pkg -v",
		"update name a.jar Main -n 1 --step 2":     "update --step 2 -- name a.jar Main -n 1",
		"plan ./prog --rate 5 -tasks=8":            "plan --rate 5 -- ./prog -tasks=8",
		"plan ./prog -v --json --rate=5":           "plan --json --rate=5 -- ./prog -v",
		"plan t.yaml --filter f -rate 5":           "plan --filter f -rate 5 -- t.yaml",
		"plan name -rate 5":                        "plan -rate 5 -- name",
		"help kill":                                "help kill",
	} {
		if got, err := flagsFirst(app, strings.Fields(line)); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s became %q, %v; want %s", line, got, err, want)
		}
	}
}

// fakeNimbus is a Nimbus on loopback that records the arguments of its calls.
type fakeNimbus struct {
	options []string
	calls   chan any
}

func record[A any](r fakeNimbus, s *thrift.Server, m thrift.Method[A, thrift.Void]) {
	thrift.Handle(s, m, func(_ context.Context, args A) (thrift.Void, error) {
		if kill, ok := any(args).(storm.KillArgs); ok && kill.Name == "absent" {
			return thrift.Void{}, &storm.NotAliveException{Msg: "absent is not alive"}
		}
		r.calls <- args
		return thrift.Void{}, nil
	})
}

func startFakeNimbus(t *testing.T, more ...func(*thrift.Server)) fakeNimbus {
	for _, name := range []string{"STORM_HOME", "JSTORM_HOME", "STORM_CONF_DIR", "JSTORM_CONF_DIR"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := listener.Addr().(*net.TCPAddr).Port
	r := fakeNimbus{[]string{"-c", `nimbus.seeds=["127.0.0.1","127.0.0.1"]`, "-c", fmt.Sprint("nimbus.thrift.port=", port)}, make(chan any, 10)}
	s := &thrift.Server{}
	thrift.Handle(s, storm.GetLeader, func(context.Context, thrift.Void) (storm.NimbusSummary, error) {
		return storm.NimbusSummary{Host: "127.0.0.1", Port: int32(port)}, nil
	})
	record(r, s, storm.KillTopologyWithOpts)
	record(r, s, storm.Rebalance)
	record(r, s, storm.Deactivate)
	record(r, s, storm.UploadNewCredentials)
	for _, add := range more {
		add(s)
	}
	var wg sync.WaitGroup
	wg.Go(func() { _ = s.Serve(t.Context(), listener) })
	t.Cleanup(wg.Wait)
	return r
}

func (r fakeNimbus) run(t *testing.T, line string) (output string, calls []any) {
	var out strings.Builder
	if err := run(t.Context(), slices.Concat(r.options, strings.Fields(line)), &out, &out); err != nil {
		out.WriteString(err.Error())
	}
	for len(r.calls) > 0 {
		calls = append(calls, <-r.calls)
	}
	return out.String(), calls
}

func TestVerbsTakeStormsArguments(t *testing.T) {
	r := startFakeNimbus(t, func(s *thrift.Server) {
		answer(s, storm.GetTopologySummaryByName, storm.TopologySummary{ID: "a-1", Name: "a"})
		answer(s, storm.GetTopologyConf, `{"topology.users": [null], "topology.auto-credentials": ["example.Ticket"]}`)
	})
	for line, want := range map[string][]any{
		"kill a help":                     {storm.KillArgs{Name: "a"}, storm.KillArgs{Name: "help"}},
		"kill absent a":                   nil,
		"kill absent a -i -w 0":           {storm.KillArgs{Name: "a", Options: storm.KillOptions{WaitSecs: new(int32(0))}}},
		"kill a -w 010":                   {storm.KillArgs{Name: "a", Options: storm.KillOptions{WaitSecs: new(int32(10))}}},
		"upload-credentials a k v -u ann": {storm.CredentialsArgs{Name: "a", Creds: storm.Credentials{Creds: map[string]string{"k": "v"}, TopoOwner: "ann"}}},
		"deactivate a":                    {storm.NameArgs{Name: "a"}},
		`rebalance a --wait 5 -n 3 -e x=2 -e y=z=4 -t {"a":1,"b":2}`: {storm.RebalanceArgs{Name: "a", Options: storm.RebalanceOptions{
			WaitSecs: new(int32(5)), NumWorkers: new(int32(3)), NumExecutors: map[string]int32{"x": 2, "y=z": 4}, TopologyConfOverrides: `{"a":1,"b":2}`,
		}}},
	} {
		if output, calls := r.run(t, line); !cmp.Equal(want, calls) {
			t.Errorf("%s printed %q; calls -want +got:\n%s", line, output, cmp.Diff(want, calls))
		}
	}
}

func TestUsageErrorsAreNamed(t *testing.T) {
	r := startFakeNimbus(t)
	for line, want := range map[string]string{
		"set_log_level a":                 "give -l or -r",
		"set_log_level a -l ROOT=LOUD":    "-l takes LOGGER=LEVEL",
		"set_log_level a -l ROOT=INFO:-1": "-l takes LOGGER=LEVEL",
		"upload-credentials a key":        "the last key has no value",
		"upload-credentials a -f none":    "none: no such file",
		"monitor a -i 0":                  "-i takes a number from 1",
		"monitor a -w acked":              "-w takes emitted or transferred",
		"debug a -p NaN":                  "-p takes a number from 0 to 100",
		"profile a disk":                  "choose cpu, heap or stacks",
		"blobstore":                       "needs a verb",
		"blobstore copy":                  `no verb "copy"`,
		"blobstore create k -a u:ann:x":   "no entry of an ACL",
		"blobstore create k -f none":      "none: no such file",
		"blobstore replication k":         "give either --read",
		"shell none true":                 "none: no such file",
		"kill_workers":                    "no supervisor has used",
		"completion csh":                  "choose bash, zsh or fish",
		"repl -x y":                       "there is no Clojure",
		"admin zk_cli -w":                 "zkCli.sh",
		"kil a":                           `no verb "kil"`,
		"kill":                            "usage: gale kill [options] NAME...",
		"kill absent":                     "absent is not alive",
		"kill a -w":                       "-w needs a value",
		"kill a -w soon":                  `invalid value "soon"`,
		"kill a -w -1":                    "-w takes a number from 0",
		"kill a -w 4294967296":            "-w takes a number from 0",
		"kill a -x":                       "-x; see gale kill --help",
		"activate a b":                    "usage: gale activate",
		"rebalance a -e 2":                "-e takes COMPONENT=COUNT",
		"rebalance a -r 2":                "-r takes JSON",
		"list --config missing.yaml":      "missing.yaml",
		"list -c topology.workers=two":    "-c topology.workers: want a whole number",
		"dev --dir " + t.TempDir():        "choose a port with -c nimbus.thrift.port",
	} {
		if output, calls := r.run(t, line); !strings.Contains(output, want) || len(calls) > 0 {
			t.Errorf("%s printed %q and called %v; want %q and no call", line, output, calls, want)
		}
	}
}

func TestVersionStartsWithStormsLine(t *testing.T) {
	if output, _ := (fakeNimbus{}).run(t, "version"); !regexp.MustCompile(`^Storm \d+\.\d+\.\d+\ngale \S+\n$`).MatchString(output) {
		t.Errorf("version printed %q", output)
	}
}

func answer[A, R any](s *thrift.Server, m thrift.Method[A, R], result R) {
	thrift.Handle(s, m, func(context.Context, A) (R, error) { return result, nil })
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
	return path
}
