package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/jar"
)

func TestLongInstallKeepsItsSlotAndEndsWithIt(t *testing.T) {
	python := filepath.Join(t.TempDir(), "python")
	h := newHost(t, conf.Config{conf.Python.Name: python})
	h.check(os.WriteFile(python, []byte("#!/bin/sh\n[ $1 = -c ] && exit\nsleep 1000 &\necho $! >\"$0.pid\"\nwait\n"), 0o700))
	h.assign(h.offer("t", "", h.scriptJar("", jar.Contents{Resources: fstest.MapFS{"requirements.txt": {}}})))
	h.untilNimbusSees("the worker counts as alive", func() bool { return len(h.reports) == 1 })
	var pid int
	h.until("the install runs", func() bool {
		text, _ := os.ReadFile(python + ".pid")
		_, err := fmt.Sscanln(string(text), &pid)
		return err == nil
	})
	h.assign()
	h.untilDead(pid)
	h.untilNimbusSees("it is no longer kept alive", func() bool { return len(h.reports) == 0 })
}
