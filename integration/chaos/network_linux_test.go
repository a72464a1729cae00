package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gale/gale/integration/internal/fixture"
)

// router is the sandbox itself. The test calls from there, and is never cut off.
const router = "192.0.2.1"

// host is a network namespace, whose only link leads to the router.
type host struct {
	t             *testing.T
	name, address string
	// holderPid is the process that keeps the namespace alive.
	holderPid int
	namespace string
}

func enableRouting(t *testing.T) {
	// This ends the test unless it is in a sandbox, whose settings are its own.
	fixture.Processes(t)
	// Reverse-path filtering would make each partition cut both directions.
	for setting, value := range map[string]string{"ip_forward": "1", "conf/all/rp_filter": "0", "conf/default/rp_filter": "0"} {
		fixture.Check(t, os.WriteFile("/proc/sys/net/ipv4/"+setting, []byte(value), 0))
	}
}

func newHost(t *testing.T, name string, number int) *host {
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	h := &host{t: t, name: name, address: fmt.Sprint("192.0.2.", number), holderPid: fixture.Start(t, name, holder).Pid()}
	h.namespace = namespaceOf(h.holderPid)
	ip(t, exec.Command, fmt.Sprintf("link add %s type veth peer name eth0 netns %d", name, h.holderPid),
		fmt.Sprintf("address add %s peer %s dev %s", router, h.address, name), "link set "+name+" up")
	ip(t, h.command, fmt.Sprintf("address add %s peer %s dev eth0", h.address, router),
		"link set lo up", "link set eth0 up", "route add default via "+router)
	return h
}

func namespaceOf(pid int) string {
	link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid)) // one that has ended is nowhere
	return link
}

func (h *host) command(program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net", "--target", strconv.Itoa(h.holderPid), program}, args...)...)
}

func ip(t *testing.T, where func(string, ...string) *exec.Cmd, lines ...string) {
	t.Helper()
	cmd := where("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("ip %q: %v: %s", lines, err, out)
	}
}

// A link is one direction between two hosts.
type link struct{ from, to *host }

// cut makes the router silently drop the packets of these links. Cuts may overlap.
func (c *cluster) cut(links []link) (heal func()) {
	c.cuts++
	priority := c.cuts%30000 + 1
	rules := func(verb string) {
		var lines []string
		for _, l := range links {
			lines = append(lines, fmt.Sprintf("rule %s priority %d from %s to %s blackhole", verb, priority, l.from.address, l.to.address))
		}
		ip(c.t, exec.Command, lines...)
	}
	rules("add")
	return func() { rules("delete") }
}

// resetConnections ends each TCP connection of the host with a reset, and returns their number.
func (h *host) resetConnections() int {
	out, err := h.command("ss", "--kill", "--tcp", "--numeric", "--no-header", "state", "established").Output()
	fixture.Check(h.t, err)
	return strings.Count(string(out), "\n")
}

// processes lists what runs on the host.
func (h *host) processes() (own []fixture.Running) {
	for _, p := range fixture.Processes(h.t) {
		if p.Pid != h.holderPid && namespaceOf(p.Pid) == h.namespace {
			own = append(own, p)
		}
	}
	return own
}
