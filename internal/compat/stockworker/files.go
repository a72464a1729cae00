package stockworker

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/observe/logfile"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	jarFile      = "stormjar.jar"
	resourcesDir = "resources"
	// confFile holds the host's configuration as the supervisor has read it. Storm's supervisor writes no such
	// file.
	confFile      = "gale-host.yaml"
	currentSuffix = ".current"
)

func (l *Storm) distRoot() string { return filepath.Join(l.dir, "supervisor", "stormdist") }

func (l *Storm) cacheRoot() string { return filepath.Join(l.dir, "supervisor", "usercache") }

// distDir returns a topology's directory under stormdist. The id is encoded as java.net.URLEncoder does.
func (l *Storm) distDir(topologyID string) string {
	return filepath.Join(l.distRoot(), strings.NewReplacer("~", "%7E", "%2A", "*").Replace(url.QueryEscape(topologyID)))
}

// stormVersion returns the version of a blob that Nimbus would tell Storm's supervisor. That supervisor restarts a
// worker whose files carry any other version.
func stormVersion(work gale.TopologyWork, blob gale.Blob) string {
	return strconv.FormatInt(cmp.Or(work.StormVersions[blob.Key], blob.Version), 10)
}

func (l *Storm) localizeTopology(work gale.TopologyWork, code jvm.Code) error {
	dist := l.distDir(work.ID)
	if err := errors.Join(l.makePrivate(dist), os.MkdirAll(filepath.Join(dist, "shared_by_topology"), 0o755)); err != nil {
		return err
	}
	for name, blob := range map[string]gale.Blob{jarFile: work.Jar, "stormcode.ser": work.Code, "stormconf.ser": work.Conf} {
		file, version := filepath.Join(dist, name), stormVersion(work, blob)
		stored, err := os.ReadFile(file + markerSuffix)
		if string(stored) == version {
			continue
		}
		// Storm 1 writes no version files. Resources without one are kept, since its running workers use them.
		_, absent := os.Stat(filepath.Join(dist, resourcesDir))
		if name == jarFile && (err == nil || absent != nil) {
			if err := mirror(filepath.Join(code.Dir, resourcesDir), filepath.Join(dist, resourcesDir)); err != nil {
				return err
			}
		}
		if err := mirror(filepath.Join(code.Dir, name), file); err != nil {
			return err
		}
		if err := renameio.WriteFile(file+markerSuffix, []byte(version), 0o644); err != nil {
			return err
		}
	}
	for _, f := range work.Files {
		if err := l.localizeBlob(work, f, code); err != nil {
			return fmt.Errorf("blob %s: %w", f.Blob.Key, err)
		}
	}
	return nil
}

// localizeBlob puts a blob into the cache that a user's topologies share, and links to it from the topology's
// directory.
func (l *Storm) localizeBlob(work gale.TopologyWork, f gale.File, code jvm.Code) error {
	if !isName(work.Owner) || !isName(f.Blob.Key) {
		return fmt.Errorf("it or its owner %q cannot name a file", work.Owner)
	}
	if err := l.makePrivate(filepath.Join(l.cacheRoot(), work.Owner)); err != nil {
		return err
	}
	kind := "files"
	if f.Uncompress {
		kind = "archives"
	}
	base, version := filepath.Join(l.cacheRoot(), work.Owner, "filecache", kind, f.Blob.Key), stormVersion(work, f.Blob)
	content := base + "." + version
	if previous, _ := os.Readlink(base + currentSuffix); previous != content {
		source, err := filepath.EvalSymlinks(filepath.Join(code.Dir, f.LocalName))
		if err == nil {
			err = mirror(source, content)
		}
		if err == nil {
			err = errors.Join(renameio.Symlink(content, base+currentSuffix), renameio.WriteFile(base+markerSuffix, []byte(version), 0o644))
		}
		if err == nil && l.isCached(previous) {
			err = os.RemoveAll(previous)
		}
		if err != nil {
			return err
		}
	}
	return renameio.Symlink(base+currentSuffix, filepath.Join(l.distDir(work.ID), f.LocalName))
}

func (l *Storm) isCached(path string) bool {
	return strings.HasPrefix(filepath.Clean(path), l.cacheRoot()+string(filepath.Separator))
}

// cachedFor returns the links of the cache that a topology's directory points to.
func (l *Storm) cachedFor(dist string) (links []string) {
	entries, _ := os.ReadDir(dist)
	for _, entry := range entries {
		if link, _ := os.Readlink(filepath.Join(dist, entry.Name())); l.isCached(link) && strings.HasSuffix(link, currentSuffix) {
			links = append(links, link)
		}
	}
	return links
}

func (l *Storm) removeTopology(id string) error {
	if !isName(id) {
		return nil
	}
	links := l.cachedFor(l.distDir(id))
	err := os.RemoveAll(l.distDir(id))
	needed := map[string]bool{}
	others, _ := os.ReadDir(l.distRoot())
	for _, other := range others {
		for _, link := range l.cachedFor(filepath.Join(l.distRoot(), other.Name())) {
			needed[link] = true
		}
	}
	for _, link := range links {
		if content, _ := os.Readlink(link); !needed[link] && l.isCached(content) {
			err = errors.Join(err, os.RemoveAll(strings.TrimSuffix(link, currentSuffix)+markerSuffix), os.RemoveAll(link), os.RemoveAll(content))
		}
	}
	return err
}

// hostConf returns the host's configuration for a stock worker. It leaves out values that only gale understands: a
// null for the default, "auto" for the slots, and 0 for any port.
func (l *Storm) hostConf(w jvm.Worker) conf.Config {
	cfg := conf.Merge(conf.ForWorkers(l.cfg), conf.Config{conf.StormLocalHostname.Name: w.Slot.Host, conf.SupervisorSlotsPorts.Name: conf.SlotPorts(l.cfg)})
	maps.DeleteFunc(cfg, func(key string, v any) bool {
		return v == nil || strings.HasSuffix(key, ".port") && fmt.Sprint(v) == "0"
	})
	return cfg
}

func (l *Storm) localizeWorker(w jvm.Worker, code jvm.Code) error {
	dir, logs := l.workerDir(w.ID), artifacts.Dir(l.cfg, w.Work.ID, w.Slot.Port)
	for _, subdir := range []string{filepath.Join(dir, "pids"), filepath.Join(dir, "tmp"), filepath.Join(dir, "heartbeats"), filepath.Dir(l.userFile(w.ID))} {
		if err := os.MkdirAll(subdir, 0o755); err != nil {
			return err
		}
	}
	host, err := l.hostConf(w).MarshalJSON()
	errs := []error{
		err,
		logfile.MkdirAll(logs),
		os.WriteFile(filepath.Join(dir, confFile), host, 0o600),
		artifacts.WriteReaders(logs, w.ID, w.Work.Owner, code.Conf),
		os.WriteFile(l.userFile(w.ID), []byte(w.Work.Owner), 0o644),
		renameio.Symlink(logs, filepath.Join(dir, "artifacts")),
		renameio.Symlink(filepath.Join(l.distDir(w.Work.ID), resourcesDir), filepath.Join(dir, resourcesDir)),
	}
	for _, f := range w.Work.Files {
		errs = append(errs, renameio.Symlink(filepath.Join(l.distDir(w.Work.ID), f.LocalName), filepath.Join(dir, f.LocalName)))
	}
	return errors.Join(errs...)
}

// mirror replaces the path to with a copy of the file or tree at from, made of hard links where possible. The copy
// survives when the supervisor deletes its own. Symbolic links that lead out of the tree are left out.
func mirror(from, to string) error {
	staging := filepath.Join(filepath.Dir(to), ".gale-new")
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	err := filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := staging + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o755)
		case entry.Type().IsRegular():
			return linkOrCopy(path, target)
		}
		within, _ := filepath.Rel(from, filepath.Dir(path))
		if link, _ := os.Readlink(path); link != "" && !filepath.IsAbs(link) && filepath.IsLocal(filepath.Join(within, link)) {
			return os.Symlink(link, target)
		}
		return nil
	})
	if info, _ := os.Lstat(to); err == nil && info != nil && info.IsDir() {
		err = os.RemoveAll(to)
	}
	if err == nil {
		err = os.Rename(staging, to)
	}
	// If both paths are hard links to one file, the rename does nothing and leaves the staging path behind.
	return errors.Join(err, os.RemoveAll(staging))
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode())
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
