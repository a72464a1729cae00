package release

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
)

// An image is the last stage of deploy/Dockerfile, built on an overlay of this machine's files in place of its base
// image and its Debian packages.
type image struct {
	t *testing.T
	// dir is a tmpfs with all layers and volumes. It is no t.TempDir, whose removal would descend into the mounts.
	dir   string
	layer string

	env, entrypoint, command []string
	workDir                  string
}

// inImage runs body in a sandbox, with the image built. What the Dockerfile's first stage makes is built outside.
func inImage(t *testing.T, body func(*image)) {
	fixture.Slow(t, "test-release")
	fixture.Need(t, "ip", "nsenter", "unshare", "setpriv", "useradd", "curl", "java")
	if os.Geteuid() != 0 {
		fixture.Unavailable(t, "only root can run a container as another user")
	}
	made := map[string]string{
		"/out/gale":  fixture.ShippedGale(t),
		"/out/storm": filepath.Join(fixture.Runtimes(t, "storm@2.8.3"), "storm@2.8.3"),
	}
	fixture.Sandbox(t, func() { body(buildImage(t, made)) })
}

func shipped(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(fixture.Root(t), "deploy", name))
	fixture.Check(t, err)
	return string(text)
}

func buildImage(t *testing.T, made map[string]string) *image {
	dir, err := os.MkdirTemp("", "image")
	fixture.Check(t, err)
	fixture.Check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"))
	im := &image{t: t, dir: dir}
	var root string
	root, im.layer = im.overlay("/")
	im.run(root, `sed -i '/^[^:]*:x:1000:/d' /etc/passwd /etc/group && rm -f /etc/resolv.conf && ln -sfT /proc/self/fd /dev/fd`)

	dockerfile := strings.ReplaceAll(shipped(t, "Dockerfile"), "\\\n", "")
	lastStage := dockerfile[strings.LastIndex(dockerfile, "\nFROM "):]
	for _, line := range regexp.MustCompile(`(?m)^([A-Z]+) (.*)$`).FindAllStringSubmatch(lastStage, -1) {
		im.apply(root, line[1], line[2], made)
	}
	fixture.Check(t, unix.Unmount(root, unix.MNT_DETACH))
	return im
}

// apply carries out one instruction of the Dockerfile.
func (im *image) apply(root, instruction, rest string, made map[string]string) {
	words := strings.Fields(rest)
	switch {
	case instruction == "FROM", instruction == "RUN" && words[0] == "apt-get":
	case instruction == "RUN":
		im.run(root, rest)
	case instruction == "ENV":
		im.env = append(im.env, words...)
	case instruction == "COPY" && words[0] == "--from=build":
		fixture.Run(im.t, exec.Command("cp", "-RT", made[words[1]], root+words[2]))
	case instruction == "COPY":
		fixture.Run(im.t, exec.Command("cp", "-RT", filepath.Join(fixture.Root(im.t), words[0]), root+words[1]))
	case instruction == "WORKDIR":
		im.workDir = rest
	case instruction == "ENTRYPOINT":
		fixture.Check(im.t, json.Unmarshal([]byte(rest), &im.entrypoint))
	case instruction == "CMD":
		fixture.Check(im.t, json.Unmarshal([]byte(rest), &im.command))
	default:
		im.t.Fatalf("this test cannot carry out %s %s", instruction, rest)
	}
}

func (im *image) run(root, script string) {
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", im.env, &syscall.SysProcAttr{Chroot: root}
	fixture.Run(im.t, cmd)
}

// newDir returns an empty directory that all users can read.
func (im *image) newDir() string {
	dir, err := os.MkdirTemp(im.dir, "")
	fixture.Check(im.t, err)
	fixture.Check(im.t, os.Chmod(dir, 0o755))
	return dir
}

// overlay mounts a writable layer over these, and returns the result and the new layer.
func (im *image) overlay(layers string) (root, upper string) {
	root, upper = im.newDir(), im.newDir()
	if err := unix.Mount("overlay", root, "overlay", 0, "lowerdir="+layers+",upperdir="+upper+",workdir="+im.newDir()); err != nil {
		fixture.Unavailable(im.t, "cannot mount an overlay: %v", err)
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"} {
		im.bind(root, mount{source: device, target: device})
	}
	return root, upper
}

// A mount puts a file or a directory of the test into a container.
type mount struct {
	source, target string
	readOnly       bool
}

func (im *image) bind(root string, m mount) {
	info, err := os.Stat(m.source)
	fixture.Check(im.t, err)
	target := root + m.target
	if _, err := os.Lstat(target); err != nil && info.IsDir() {
		fixture.Check(im.t, os.MkdirAll(target, 0o755))
	} else if err != nil {
		fixture.WriteFile(im.t, target, "")
	}
	fixture.Check(im.t, unix.Mount(m.source, target, "", unix.MS_BIND, ""))
	if m.readOnly {
		fixture.Check(im.t, unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
}
