package stock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/process"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

func TestADumpThatAKillBreaksNamesTheKill(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	jdk := t.TempDir()
	t.Setenv("JAVA_HOME", jdk)
	r := &Runtime{Conf: conf.Config{conf.StormLogDir.Name: t.TempDir()}}
	script := []byte("#!/bin/sh\necho Connection reset by peer\necho $$ > " + jdk + "/pid\nexit 1\n")
	check(errors.Join(os.MkdirAll(artifacts.Dir(r.Conf, "", 0), 0o700), os.Mkdir(jdk+"/bin", 0o700),
		os.WriteFile(jdk+"/bin/java", nil, 0o700), os.WriteFile(jdk+"/bin/jcmd", script, 0o700)))
	group, err := process.Start(func() *exec.Cmd { return exec.Command("sleep", "600") }, jdk, process.Confinement{})
	check(err)
	defer func() { check(group.Stop(t.Context(), 0, 5*time.Second)) }()
	w := &worker.Worker{Process: group, Owner: func() (*account.Account, error) { return nil, nil }}
	w.NoteHeartbeatFile()

	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	failure, killed := make(chan error, 1), errors.New("it was killed")
	go func() {
		_, err := r.Dump(ctx, w, workerruntime.DumpRequest{Action: storm.DumpHeap, FilePrefix: "heap-"})
		failure <- err
	}()
	jcmdEnded := func() bool {
		text, _ := os.ReadFile(filepath.Join(jdk, "pid"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		return err == nil && syscall.Kill(pid, 0) != nil
	}
	for poll, timeout := time.Tick(10*time.Millisecond), time.After(time.Minute); !jcmdEnded(); {
		select {
		case <-poll:
		case <-timeout:
			t.Fatal("jcmd has not ended")
		}
	}
	cancel(killed)
	if err := <-failure; !errors.Is(err, killed) {
		t.Errorf("got %v", err)
	}
}

func TestAJavaWithoutJcmdIsNamed(t *testing.T) {
	jdk := t.TempDir()
	add := func(program string) string {
		path := filepath.Join(jdk, program)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o700) != nil {
			t.Fatal("cannot write", path)
		}
		return path
	}
	java := add("jre/bin/java")
	if _, err := findJcmd(java); !strings.Contains(fmt.Sprint(err), "install a whole JDK") {
		t.Errorf("got %v", err)
	}
	add("bin/jcmd")
	if _, err := findJcmd(java); err != nil {
		t.Error(err)
	}
}
