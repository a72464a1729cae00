package stock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/worker"
	"github.com/gale/gale/supervisor/internal/workerlog"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

const (
	// exitDetectionTime is long enough for a slot's runner to notice that its worker has ended.
	exitDetectionTime = 3 * time.Second
	// maxJcmdOutput is how much of jcmd's output is read, in bytes, to tell success from failure.
	maxJcmdOutput = 4 << 10
)

// Dump implements [workerruntime.Runtime], with the JDK's jcmd.
func (r *Runtime) Dump(ctx context.Context, w *worker.Worker, request workerruntime.DumpRequest) (string, error) {
	// jcmd attaches with SIGQUIT, which kills a JVM that has not installed its signal handlers yet.
	if !w.HasHeartbeatFile() || !w.Process.Alive() {
		return "", errors.New("the JVM is starting or stopping; ask again")
	}
	a := w.Assignment()
	jcmd, err := findJcmd(jvm.Java(r.Conf, a.Work.Runtime))
	if err != nil {
		return "", err
	}
	owner, err := w.Owner()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s%d-%s", request.FilePrefix, w.Process.Pid, time.Now().Format("20060102-150405.000"))
	file := filepath.Join(a.LogDir(r.Conf), name)
	// jcmd's output goes to a file, since the stacks of many threads are large. For a stack dump, that file is the result.
	out, args := file+".txt"+workerlog.PartSuffix, []string{"Thread.print", "-l"}
	if request.Action == storm.DumpHeap {
		file += ".hprof"
		args = []string{"GC.heap_dump", `"` + file + workerlog.PartSuffix + `"`}
	} else {
		file += ".txt"
	}
	part := file + workerlog.PartSuffix
	defer func() { _ = owner.Do(func() error { return errors.Join(os.Remove(out), os.Remove(part)) }) }()

	cmd := exec.CommandContext(ctx, jcmd, append([]string{strconv.Itoa(w.Process.Pid)}, args...)...)
	err = runAs(owner, cmd, out)
	if err != nil {
		// If the JVM has ended, jcmd sees only a broken connection. The runner then cancels ctx with the real reason.
		backoff.Sleep(ctx, exitDetectionTime)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	output := string(logfile.ReadUntrusted(out, maxJcmdOutput))
	// jcmd exits with 0 even if the JVM has refused the command.
	if err == nil && !strings.Contains(output, "Full thread dump") && !strings.Contains(output, "Heap dump file created") {
		err = errors.New("the JVM has made none")
	}
	if err != nil {
		output, _, _ = strings.Cut(output, "\n\tat ")
		return "", fmt.Errorf("%s: %w: %.500s", jcmd, err, strings.Join(strings.Fields(output), " "))
	}
	return filepath.Base(file), owner.Do(func() error { return errors.Join(logfile.LetGroupRead(part), os.Rename(part, file)) })
}

// runAs runs a program as a worker's account, the only account that a JVM lets attach, with its output in a file.
func runAs(owner *account.Account, cmd *exec.Cmd, output string) error {
	var out io.WriteCloser
	err := owner.Do(func() (err error) {
		out, err = os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	defer out.Close()
	// The supervisor's variables are not passed on, since they may hold secrets, or options for other JVMs.
	cmd.Env = append([]string{}, owner.Env()...)
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner.Credential()}
	return cmd.Run()
}

// findJcmd finds jcmd in the JDK of a java program. In Java 8, java may lie in the JDK's jre directory.
func findJcmd(java string) (string, error) {
	path, err := exec.LookPath(java)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", err
	}
	for _, relative := range []string{"jcmd", "../../bin/jcmd"} {
		if jcmd, err := exec.LookPath(filepath.Join(filepath.Dir(path), relative)); err == nil {
			return jcmd, nil
		}
	}
	return "", fmt.Errorf("%s has no jcmd beside it: install a whole JDK, and name it in JAVA_HOME or %s", path, conf.RuntimeJavaHomes.Name)
}
