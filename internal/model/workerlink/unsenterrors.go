package workerlink

import (
	"encoding/json"
	"os"

	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/gale"
)

// saveUnsentErrors saves the errors that no supervisor has taken, in case the worker ends before one does.
func saveUnsentErrors(file string, unsent []gale.TaskError) error {
	data, err := json.Marshal(unsent)
	if err == nil {
		err = os.WriteFile(file+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// ReadUnsentErrors returns the errors that a worker which has ended could not report.
func ReadUnsentErrors(file string) (unsent []gale.TaskError) {
	const maxHeldBytes = 64 << 20
	if json.Unmarshal(logfile.ReadUntrusted(file, maxHeldBytes), &unsent) != nil {
		return nil
	}
	return unsent
}
