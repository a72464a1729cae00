package runtimes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gale/gale/internal/auth/fileperm"
	"github.com/gale/gale/internal/java/jvm"
)

const zooKeeperStartTimeout = 2 * time.Minute

// ZooKeeper is a running ZooKeeper server, started from the jars of an install.
type ZooKeeper struct {
	Port   int
	cmd    *exec.Cmd
	exited chan struct{}
}

// StartZooKeeper starts a server on a loopback address with its files in dir, and waits until it serves. It reuses
// the port of the last run, since stored topologies name it.
func StartZooKeeper(ctx context.Context, install jvm.Install, host, dir string) (*ZooKeeper, error) {
	portFile, config, logFile := filepath.Join(dir, "port"), filepath.Join(dir, "zoo.cfg"), filepath.Join(dir, "zookeeper.log")
	earlier, _ := os.ReadFile(portFile)
	port, _ := strconv.Atoi(string(earlier))
	probe, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("ZooKeeper's port is taken: %w; stop what listens there", err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot open ZooKeeper's port: %w", err)
	}
	z := &ZooKeeper{Port: probe.Addr().(*net.TCPAddr).Port, exited: make(chan struct{})}
	settings := fmt.Sprintf("dataDir=data\nclientPortAddress=%s\nclientPort=%d\ntickTime=2000\nmaxClientCnxns=0\nadmin.enableServer=false\n", host, z.Port)
	err = errors.Join(probe.Close(), fileperm.MkdirPrivate(dir), os.WriteFile(portFile, []byte(strconv.Itoa(z.Port)), 0o644), os.WriteFile(config, []byte(settings), 0o644))
	if err != nil {
		return nil, err
	}
	log, err := os.Create(logFile)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	class := "org.apache.zookeeper.server.ZooKeeperServerMain"
	if jvm.Family(install.Runtime) == jvm.Storm {
		class = "org.apache.storm.shade." + class
	}
	// The ZooKeeper in Storm 2.0 to 2.2 would otherwise need classes of Log4j 1 that Storm does not bring.
	z.cmd = exec.Command(install.Java, "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", strings.Join(install.ClassPath, string(os.PathListSeparator)), class, config)
	z.cmd.Dir = dir
	z.cmd.Stdout, z.cmd.Stderr = log, log
	z.cmd.SysProcAttr = serverProcessAttributes()
	if err := z.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = z.cmd.Wait() // The reason for the exit is in its log.
		close(z.exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, zooKeeperStartTimeout)
	defer cancel()
	for !serves(probe.Addr().String()) {
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-z.exited:
		case <-ctx.Done():
		}
		z.Stop()
		return nil, fmt.Errorf("the ZooKeeper of %s has not started; see %s", install.Runtime, logFile)
	}
	return z, nil
}

func serves(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(io.LimitReader(conn, 1<<12))
	return strings.Contains(string(answer), "Mode: ")
}

// Stop kills the server. That loses nothing, since ZooKeeper syncs each write before it confirms it.
func (z *ZooKeeper) Stop() {
	_ = z.cmd.Process.Kill() // It may have ended.
	<-z.exited
}
