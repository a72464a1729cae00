package blobs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/jstorm"
)

// IsExposed reports whether the file that Storm reads of a blob is a link to this version.
func (s *Store) IsExposed(blob gale.Blob) bool {
	path, _ := s.file(blob)
	target, err := os.Readlink(filepath.Join(filepath.Dir(path), stormName))
	return err == nil && target == filepath.Base(path)
}

// ImportLegacy adopts the file that Storm reads of a key as a version, and returns its entry without a sequence
// number. byTime says that Storm uses the file's modification time as its version, as it does before 2.7.
func (s *Store) ImportLegacy(key string, byTime bool) (entry gale.BlobEntry, _ error) {
	entry.Key = key
	path, err := s.file(entry.Blob)
	if err != nil {
		return entry, err
	}
	exposed := filepath.Join(filepath.Dir(path), stormName)
	info, err := os.Stat(exposed)
	if err != nil {
		return entry, err
	}
	target, _ := os.Readlink(exposed)
	if version, own := strings.CutPrefix(target, s.versionPrefix); own {
		entry.Version, err = strconv.ParseInt(version, 10, 64)
	} else {
		entry.Version, err = s.link(key, exposed)
	}
	if millis := info.ModTime().UnixMilli(); (byTime || target != "") && millis != entry.Version {
		entry.StormVersion = millis
	}
	entry.Meta = OpenMeta()
	if meta, absent := os.ReadFile(filepath.Join(s.directory(metaPrefix+key), stormName)); absent == nil && err == nil {
		// JStorm's settings have no ACL.
		if err = thrift.Unmarshal(meta, &entry.Meta); err != nil && thrift.Unmarshal(meta, new(jstorm.SettableBlobMeta)) == nil {
			entry.Meta, err = OpenMeta(), nil
		}
	}
	return entry, err
}

// link adds a hard link to a file under the name of its version. That is safe, since Storm never changes a
// finished file.
func (s *Store) link(key, path string) (version int64, _ error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	hash := stormwire.NewBlobHash()
	if _, err := io.Copy(hash, file); err != nil {
		return 0, err
	}
	blob := gale.Blob{Key: key, Version: int64(hash.Sum32())}
	own, _ := s.file(blob)
	if err := os.Link(path, own); err == nil || errors.Is(err, fs.ErrExist) {
		return blob.Version, syncDirectory(filepath.Dir(own))
	}
	return blob.Version, s.Put(blob, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(file, 0, 1<<62))
		return err
	})
}
