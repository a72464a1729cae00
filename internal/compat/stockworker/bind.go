package stockworker

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/classfile"
	"github.com/gale/gale/internal/java/jvm"
)

// listenerClasses names the class that opens a worker's port, by family.
var listenerClasses = map[string]string{
	jvm.Storm:  "org/apache/storm/messaging/netty/Server",
	jvm.JStorm: "com/alibaba/jstorm/message/netty/NettyServer",
}

const addressClass = "gale/BindAddress"

// bindClasses makes a worker listen on gale.bind.host alone. It returns a directory
// for the front of the worker's class path, or "" if the worker is to listen on all interfaces.
//
// No release of Storm or JStorm has a setting for that: each binds new InetSocketAddress(port).
// The directory has a copy of that one class, in which the address names the host. To change the
// wildcard address of the whole JVM would instead break the clients that bind before they connect.
func (l *Storm) bindClasses(w jvm.Worker, install jvm.Install) (string, error) {
	host := conf.BindHost.Get(l.cfg)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return "", nil
	}
	listener := listenerClasses[jvm.Family(install.Runtime)]
	class, err := readClass(install.ClassPath, listener)
	if err == nil {
		class, err = classfile.ReplaceWildcardAddress(class, addressClass)
	}
	if err != nil {
		return "", fmt.Errorf("the workers of %s cannot be made to listen on %s alone: %s: %w; use an unchanged release, or a supervisor without %s",
			install.Runtime, host, listener, err, conf.BindHost.Name)
	}
	dir := filepath.Join(l.workerDir(w.ID), "gale-classes")
	for name, content := range map[string][]byte{listener: class, addressClass: classfile.HostAddress(addressClass, host)} {
		file := filepath.Join(dir, name+".class")
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, content, 0o644))
	}
	return dir, err
}

// readClass returns the first class of this name on a class path.
func readClass(classPath []string, name string) ([]byte, error) {
	for _, entry := range classPath {
		for _, location := range expandWildcard(entry) {
			if class, err := readEntry(location, name+".class"); err == nil {
				return class, nil
			}
		}
	}
	return nil, errors.New("the install lacks that class")
}

// expandWildcard expands a class path entry of the form DIR/* as a JVM does.
func expandWildcard(entry string) (jars []string) {
	if filepath.Base(entry) != "*" {
		return []string{entry}
	}
	files, _ := os.ReadDir(filepath.Dir(entry))
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".jar") {
			jars = append(jars, filepath.Join(filepath.Dir(entry), file.Name()))
		}
	}
	return jars
}

// readEntry reads a file from a jar, or else from a directory.
func readEntry(location, name string) ([]byte, error) {
	jar, err := zip.OpenReader(location)
	if err != nil {
		return os.ReadFile(filepath.Join(location, name))
	}
	defer jar.Close()
	return fs.ReadFile(jar, name)
}
