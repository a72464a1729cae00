package stockworker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	// markerSuffix names the empty file that marks a version as completely written.
	markerSuffix   = ".version"
	versionsKept   = 4
	maxStateBytes  = 64 << 20
	generatedTypes = "org.apache.storm.generated."
)

// A versionedStore is a directory in the format of Storm's VersionedStore, in which its LocalState keeps
// successive versions of one small map. Each version's name is a time in milliseconds.
type versionedStore string

type snapshot struct {
	Parts map[string]part `thrift:"1,required"`
}

type part struct {
	Class string `thrift:"1,required"`
	Bits  []byte `thrift:"2,required"`
}

// An entry is a key in the map of a versionedStore. Its value is a Thrift struct with one field, of type T.
type entry[T any] struct{ key, class string }

type boxed[T any] struct {
	Value T `thrift:"1,required"`
}

var (
	supervisorID    = entry[string]{"supervisor-id", "LSSupervisorId"}
	approvedWorkers = entry[map[string]int32]{"approved-workers", "LSApprovedWorkers"}
	assignedPorts   = entry[map[int32]localAssignment]{"local-assignments", "LSSupervisorAssignments"}
)

type localAssignment struct {
	TopologyID      string                 `thrift:"1,required"`
	Executors       []storm.ExecutorInfo   `thrift:"2,required"`
	Resources       *storm.WorkerResources `thrift:"3,optional"`
	TotalNodeShared *float64               `thrift:"4,optional"`
	Owner           string                 `thrift:"5,optional"`
}

func (e entry[T]) get(s snapshot) (T, error) {
	var box boxed[T]
	if p, ok := s.Parts[e.key]; ok {
		if err := thrift.Unmarshal(p.Bits, &box); err != nil {
			return box.Value, fmt.Errorf("%s: %w", e.key, err)
		}
	}
	return box.Value, nil
}

func (e entry[T]) set(s snapshot, value T) error {
	bits, err := thrift.Marshal(boxed[T]{value})
	s.Parts[e.key] = part{generatedTypes + e.class, bits}
	return err
}

// versions lists the completely written versions, oldest first.
func (l versionedStore) versions() (versions []int64, _ error) {
	entries, err := os.ReadDir(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if name, marker := strings.CutSuffix(e.Name(), markerSuffix); marker {
			if version, err := strconv.ParseInt(name, 10, 64); err == nil {
				versions = append(versions, version)
			}
		}
	}
	slices.Sort(versions)
	return versions, err
}

func (l versionedStore) file(version int64) string {
	return filepath.Join(string(l), strconv.FormatInt(version, 10))
}

func (l versionedStore) content(version int64) ([]byte, error) {
	if info, err := os.Stat(l.file(version)); err != nil {
		return nil, err
	} else if info.Size() > maxStateBytes {
		return nil, fmt.Errorf("%s is larger than %d bytes", l.file(version), maxStateBytes)
	}
	return os.ReadFile(l.file(version))
}

func (l versionedStore) read() (snapshot, error) {
	s := snapshot{Parts: map[string]part{}}
	versions, err := l.versions()
	if err != nil || len(versions) == 0 {
		return s, err
	}
	file := l.file(slices.Max(versions))
	data, err := l.content(slices.Max(versions))
	// Storm takes an empty file, which a power cut leaves, for an empty map.
	if err != nil || len(data) == 0 {
		return s, err
	}
	if err := thrift.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("%s is not the state of a supervisor of Storm 1 or 2: %w", file, err)
	}
	return s, nil
}

func (l versionedStore) write(s snapshot) error {
	data, err := thrift.Marshal(s)
	if err != nil {
		return err
	}
	return l.add(data)
}

// add writes the next version.
func (l versionedStore) add(data []byte) error {
	versions, listErr := l.versions()
	if err := errors.Join(listErr, os.MkdirAll(string(l), 0o755)); err != nil {
		return err
	}
	next := time.Now().UnixMilli()
	if len(versions) > 0 {
		next = max(next, slices.Max(versions)+1)
	}
	if err := os.WriteFile(l.file(next), data, 0o644); err != nil {
		return err
	}
	err := os.WriteFile(l.file(next)+markerSuffix, nil, 0o644)
	for ; err == nil && len(versions) >= versionsKept; versions = versions[1:] {
		err = errors.Join(os.RemoveAll(l.file(versions[0])+markerSuffix), os.RemoveAll(l.file(versions[0])))
	}
	return err
}
