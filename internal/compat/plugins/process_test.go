package plugins

import (
	"log/slog"
	"os/exec"
	"strings"
	"testing"
)

func TestOutputReachesTheLogAtItsLevelAndNoCaller(t *testing.T) {
	var log strings.Builder
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "echo INFO audit alice; echo WARN slow; echo ERROR broken; exit 7")
	p, err := startProcess(cmd, t.TempDir(), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	err = p.call("permit", nil).decode(nil)
	<-p.ended
	if err == nil || err.Error() != "the plug-ins' JVM ended with exit status 7" || !strings.Contains(withOutput(err).Error(), "alice") {
		t.Errorf("a caller gets %q, and the operator %q", err, withOutput(err))
	}
	for _, level := range []string{"INFO", "WARN", "ERROR"} {
		if want := "level=" + level + ` msg="plug-in output" line="` + level; !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, log.String())
		}
	}
}
