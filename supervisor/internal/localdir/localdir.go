// Package localdir knows the layout of the supervisor's directory under storm.local.dir:
//
//	gale-supervisor/
//		lock          held by the running supervisor
//		id            the supervisor's id
//		link.sock     the socket on which native workers call
//		code/         the downloaded topologies
//		errors/       the error spool
//		workers/ID/   one worker's record, process identity and spec
//		state/PORT/   the keyed state of a worker that is being restarted
//		users/NAME/   one account's checkpoints and Python environments, if workers run as their owners
//
// The files that stock workers read lie outside it, where a Java supervisor would keep them.
package localdir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/google/uuid"

	"github.com/gale/gale/internal/conf"
)

// Name is the name of the directory within storm.local.dir.
const Name = "gale-supervisor"

// Dir is the absolute path of the supervisor's directory. It has no symbolic links,
// because a worker's processes are recognised by the path of the worker's directory.
type Dir string

// IDFile returns the file that holds the supervisor's id.
func (d Dir) IDFile() string { return d.join("id") }

// Socket returns the Unix socket of the worker link.
func (d Dir) Socket() string { return d.join("link.sock") }

// Code returns the directory of the code cache.
func (d Dir) Code() string { return d.join("code") }

// ErrorSpool returns the directory of the error spool.
func (d Dir) ErrorSpool() string { return d.join("errors") }

// Workers returns the parent of all workers' directories.
func (d Dir) Workers() string { return d.join("workers") }

// Worker returns the directory of one worker.
func (d Dir) Worker(id string) string { return filepath.Join(d.Workers(), id) }

// KeptState returns where the keyed state of a slot's worker lies between its end and the start of the next.
func (d Dir) KeptState(port int32) string {
	return filepath.Join(d.join("state"), strconv.Itoa(int(port)))
}

// User returns the directory for the files of one account that outlast its workers.
func (d Dir) User(name string) string { return filepath.Join(d.join("users"), name) }

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Find returns the directory that a supervisor has made under storm.local.dir.
func Find(stormLocalDir string) (Dir, error) {
	dir, err := filepath.Abs(filepath.Join(stormLocalDir, Name))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	return Dir(dir), err
}

// Lock creates the directory if need be, and locks it against other supervisors until the lock is closed.
func Lock(stormLocalDir string) (Dir, io.Closer, error) {
	dir := Dir(filepath.Join(stormLocalDir, Name))
	err := errors.Join(os.MkdirAll(dir.Workers(), 0o700), os.MkdirAll(dir.ErrorSpool(), 0o700))
	if err == nil {
		dir, err = Find(stormLocalDir)
	}
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", conf.StormLocalDir.Name, err)
	}
	lock := flock.New(dir.join("lock"))
	if ok, err := lock.TryLock(); err != nil {
		return "", nil, err
	} else if !ok {
		return "", nil, fmt.Errorf("another supervisor uses %s; stop it, or give this one another %s", dir, conf.StormLocalDir.Name)
	}
	// It is not known whose state an earlier supervisor has left.
	if err := os.RemoveAll(dir.join("state")); err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return dir, lock, nil
}

// LoadOrCreateID returns the supervisor's id. If none is stored yet, it stores predecessorID, which is the id
// of the Java supervisor that used storm.local.dir before, or a new id if that is empty.
func (d Dir) LoadOrCreateID(predecessorID string) (string, error) {
	stored, err := os.ReadFile(d.IDFile())
	if errors.Is(err, fs.ErrNotExist) {
		id := cmp.Or(predecessorID, uuid.NewString())
		return id, renameio.WriteFile(d.IDFile(), []byte(id+"\n"), 0o600)
	} else if err != nil {
		return "", err
	}
	id := strings.TrimSpace(string(stored))
	// Storm appends an address to its UUID, so only the start is checked.
	if uuid.Validate(id[:min(len(id), len(uuid.Nil.String()))]) != nil && (id != predecessorID || id == "") {
		return "", fmt.Errorf("%s holds no id; delete it to join the cluster as a new supervisor", d.IDFile())
	}
	return id, nil
}

// WriteJSON replaces a file atomically, so that a crash leaves either the old content or the new.
// While it is being written, the new content lies beside the file under a name that starts with a dot.
func WriteJSON(file string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}

// ReadJSON decodes a file into v.
func ReadJSON(file string, v any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}
