package release

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
)

// stormUser is the id of the image's user and of its group.
const stormUser = 1000

// A network is a bridge between pods, with one hosts file for all of them in place of DNS.
type network struct {
	t         *testing.T
	image     *image
	hostsFile string
	pods      []*pod
	// last is the final byte of the address that was given out last. No address is given out twice.
	last int
}

func newNetwork(im *image) *network {
	n := &network{t: im.t, image: im, hostsFile: filepath.Join(im.newDir(), "hosts"), last: 1}
	n.shell("ip link add pods type bridge && ip address add 192.0.2.1/24 dev pods && ip link set pods up")
	return n
}

func (n *network) shell(format string, args ...any) {
	n.t.Helper()
	fixture.Run(n.t, exec.Command("sh", "-c", fmt.Sprintf(format, args...)))
}

// A pod is a host name and an address, which its containers share.
type pod struct {
	*network
	names         []string
	address, link string
	// holder keeps the namespaces open.
	holder    *fixture.Process
	processes []*fixture.Process
}

// addPod gives a new address to these names. The first one is the host name.
func (n *network) addPod(names ...string) *pod {
	n.last++
	p := &pod{network: n, address: fmt.Sprint("192.0.2.", n.last), link: fmt.Sprint("pod", n.last)}
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUTS}
	p.holder = fixture.Start(n.t, "the namespaces of "+names[0], holder)
	n.shell("ip link add %[1]s type veth peer name eth0 netns %[2]d && ip link set %[1]s master pods up", p.link, p.holder.Pid())
	fixture.Run(n.t, p.enter("sh", "-c", `hostname "$1" && ip link set lo up && ip address add "$2/24" dev eth0 && ip link set eth0 up`, "-", names[0], p.address))

	n.publish(p, names...)
	return p
}

// publish makes these names, and no others, resolve to the pod's address.
func (n *network) publish(p *pod, names ...string) {
	p.names = names
	n.pods = append(slices.DeleteFunc(n.pods, func(old *pod) bool { return old.names[0] == names[0] }), p)
	hosts := "127.0.0.1 localhost\n"
	for _, p := range n.pods {
		hosts += p.address + " " + strings.Join(p.names, " ") + "\n"
	}
	fixture.WriteFile(n.t, n.hostsFile, hosts)
}

func (p *pod) enter(command ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--target", strconv.Itoa(p.holder.Pid()), "--net", "--uts"}, command...)...)
}

// vanish ends the pod as the loss of its machine would, so that no peer is told.
func (p *pod) vanish() {
	p.shell("ip link delete %s", p.link)
	for _, process := range p.processes {
		process.Kill()
	}
}

// get returns the body of a page, and whether its status is OK.
func (p *pod) get(port int, path string) (string, bool) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(fmt.Sprintf("http://%s:%d%s", p.address, port, path))
	if err != nil {
		return err.Error(), false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body), response.StatusCode == http.StatusOK
}

// startZooKeeper runs the real server, in place of its image. It waits until the server works, because a new daemon
// exits without one, and nothing here restarts a container.
func (p *pod) startZooKeeper(classes fixture.Java, dir string) {
	server := classes.Command("-Dzookeeper.admin.enableServer=false", "org.apache.zookeeper.server.ZooKeeperServerMain", "2181", dir)
	process := fixture.Start(p.t, "zookeeper", p.enter(server.Args...))
	p.processes = append(p.processes, process)
	process.Until("ZooKeeper serves", func() bool { return fixture.ZooKeeperServes(net.JoinHostPort(p.address, "2181")) })
}

// A containerSpec has the options of docker run.
type containerSpec struct {
	args, env []string
	user      int
	mounts    []mount
	// cgroup holds the files of the container's cgroup v2, which is a plain directory.
	cgroup map[string]string
}

// A container is the image's entry point, as process 1 of its own namespaces.
type container struct {
	*fixture.Process
	t    *testing.T
	root string
	env  []string
	user string
}

func (p *pod) start(spec containerSpec) *container {
	im := p.image
	root, _ := im.overlay(im.layer + ":/")
	// The mount makes the hierarchy appear in /proc, and the directory on top of it hides this machine's groups.
	const cgroupDir = "/sys/fs/cgroup"
	fixture.Check(p.t, os.MkdirAll(root+cgroupDir, 0o755))
	fixture.Check(p.t, unix.Mount("cgroup2", root+cgroupDir, "cgroup2", 0, ""))
	cgroup := im.newDir()
	for name, text := range spec.cgroup {
		fixture.WriteFile(p.t, filepath.Join(cgroup, name), text)
	}
	for _, m := range append([]mount{{cgroup, cgroupDir, true}, {p.hostsFile, "/etc/hosts", true}}, spec.mounts...) {
		im.bind(root, m)
	}

	c := &container{t: p.t, root: root, user: strconv.Itoa(spec.user)}
	c.env = slices.Concat(im.env, []string{map[int]string{0: "HOME=/root", stormUser: "HOME=/home/storm"}[spec.user]}, spec.env)
	if spec.args == nil {
		spec.args = im.command
	}
	cmd := p.enter(slices.Concat([]string{"unshare", "--mount-proc", "--propagation", "unchanged", "--root", root, "--wd", im.workDir,
		"--setuid", c.user, "--setgid", c.user}, im.entrypoint, spec.args)...)
	cmd.Env, cmd.SysProcAttr = c.env, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	c.Process = fixture.Start(p.t, p.names[0]+": "+strings.Join(spec.args, " "), cmd)
	p.processes = append(p.processes, c.Process)
	return c
}

// exec returns a command that runs in the container, as under docker exec. The entry point must have begun.
func (c *container) exec(command ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--target", strconv.Itoa(c.Pid()), "--mount", "--net", "--uts", "--pid", "--root", "--wd",
		"--setuid", c.user, "--setgid", c.user}, command...)...)
	cmd.Env = c.env
	return cmd
}

// untilSucceeds repeats a command in the container until it succeeds and prints want.
func (c *container) untilSucceeds(want string, command ...string) {
	c.t.Helper()
	c.UntilPrinted("msg=starting")
	var last string
	defer func() {
		if c.t.Failed() {
			c.t.Logf("its last output was:\n%s", last)
		}
	}()
	c.Until(fmt.Sprintf("%q prints %q", command, want), func() bool {
		out, err := c.exec(command...).CombinedOutput()
		last = string(out)
		return err == nil && strings.Contains(strings.Join(strings.Fields(last), " "), want)
	})
}

// stop is docker stop. The container must end without an error.
func (c *container) stop() {
	c.t.Helper()
	c.Signal(syscall.SIGTERM)
	fixture.Check(c.t, c.Wait())
}
