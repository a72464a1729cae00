package supervisor

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/process"
)

func TestADumpThatAKillBreaksNamesTheKill(t *testing.T) {
	h, jdk := &host{T: t}, t.TempDir()
	t.Setenv("JAVA_HOME", jdk)
	n := &node{cfg: conf.Config{conf.StormLogDir.Name: t.TempDir()}}
	script := []byte("#!/bin/sh\necho Connection reset by peer\necho $$ > " + jdk + "/pid\nexit 1\n")
	h.check(errors.Join(os.MkdirAll(artifacts.Dir(n.cfg, "", 0), 0o700), os.Mkdir(jdk+"/bin", 0o700),
		os.WriteFile(jdk+"/bin/java", nil, 0o700), os.WriteFile(jdk+"/bin/jcmd", script, 0o700)))
	group, err := process.Start(func() *exec.Cmd { return exec.Command("sleep", "600") }, jdk, process.Confinement{})
	h.check(err)
	defer func() { h.check(group.Stop(t.Context(), 0, callTimeout)) }()

	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	failure, killed := make(chan error, 1), errors.New("it was killed")
	go func() {
		_, err := n.dumpJVM(ctx, &worker{group: group, account: func() (*account.Account, error) { return nil, nil }}, order{}, true, storm.DumpHeap)
		failure <- err
	}()
	h.until("jcmd has ended", func() bool {
		text, _ := os.ReadFile(filepath.Join(jdk, "pid"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		return err == nil && syscall.Kill(pid, 0) != nil
	})
	cancel(killed)
	if err := <-failure; !errors.Is(err, killed) {
		t.Errorf("got %v", err)
	}
}
