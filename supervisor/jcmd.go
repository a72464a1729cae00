package supervisor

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
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/supervisor/internal/account"
)

// partSuffix marks a dump that is not whole yet.
const partSuffix = ".part"

// exitNotice is the time in which a runner learns that its worker has ended.
const exitNotice = 3 * time.Second

// dumpJVM has the JDK's jcmd take a dump, and returns the name of its file.
func (n *node) dumpJVM(ctx context.Context, w *worker, o order, heard bool, action storm.ProfileAction) (string, error) {
	// jcmd attaches with SIGQUIT, which ends a JVM that has not set its handlers yet.
	if !heard || !w.group.Alive() {
		return "", errors.New("the JVM is starting or stopping; ask again")
	}
	jcmd, err := findJcmd(jvm.Java(n.cfg, o.Work.Runtime))
	if err != nil {
		return "", err
	}
	owner, err := w.account()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%s%d-%s", dumpKinds[action].prefix, w.group.Pid, time.Now().Format("20060102-150405.000"))
	file := filepath.Join(artifacts.Dir(n.cfg, o.Work.ID, o.Port), name)
	// The output goes to a file, since that of many threads is large.
	out, args := file+".txt"+partSuffix, []string{"Thread.print", "-l"}
	if action == storm.DumpHeap {
		file += ".hprof"
		args = []string{"GC.heap_dump", `"` + file + partSuffix + `"`}
	} else {
		file += ".txt"
	}
	defer func() { _ = owner.Do(func() error { return errors.Join(os.Remove(out), os.Remove(file+partSuffix)) }) }()

	cmd := exec.CommandContext(ctx, jcmd, append([]string{strconv.Itoa(w.group.Pid)}, args...)...)
	err = runAs(owner, cmd, out)
	if err != nil {
		// If the JVM has ended, jcmd sees only a broken connection. The runner then cancels ctx with the reason.
		backoff.Sleep(ctx, exitNotice)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	said := string(logfile.ReadUntrusted(out, maxLastWords))
	// jcmd's status is 0 also if the JVM has refused.
	if err == nil && !strings.Contains(said, "Full thread dump") && !strings.Contains(said, "Heap dump file created") {
		err = errors.New("the JVM has made none")
	}
	if err != nil {
		said, _, _ = strings.Cut(said, "\n\tat ")
		return "", fmt.Errorf("%s: %w: %.500s", jcmd, err, strings.Join(strings.Fields(said), " "))
	}
	return filepath.Base(file), owner.Do(func() error {
		return errors.Join(logfile.LetGroupRead(file+partSuffix), os.Rename(file+partSuffix, file))
	})
}

// runAs runs a program as a worker's account, the only one that a JVM lets attach, with its output in a file.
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
	// The supervisor's variables may hold secrets, or options for other JVMs.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", append([]string{}, owner.Env()...), out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner.Credential()}
	return cmd.Run()
}

// findJcmd looks in the JDK of a java program. That of Java 8 may lie in the JDK's jre folder.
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
