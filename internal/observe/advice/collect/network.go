package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/thrift"
)

// readSockets returns the host's TCP sockets, or nothing where there is no /proc.
func readSockets() procfs.NetTCP {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	v4, _ := proc.NetTCP()
	v6, _ := proc.NetTCP6()
	return append(v4, v6...)
}

func countPorts(env *advice.Environment, sockets procfs.NetTCP, own []int) {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, err := fmt.Sscan(string(text), &env.FirstEphemeral, &env.LastEphemeral); err != nil {
		return
	}
	ephemeral := func(port int) bool { return env.FirstEphemeral <= port && port <= env.LastEphemeral }
	taken := map[uint64]bool{}
	for _, s := range sockets {
		if ephemeral(int(s.LocalPort)) {
			taken[s.LocalPort] = true
		}
	}
	env.EphemeralInUse = len(taken)
	reserved, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_reserved_ports")
	env.ExposedPorts = slices.DeleteFunc(own, func(port int) bool {
		return !ephemeral(port) || slices.ContainsFunc(strings.Split(string(reserved), ","), func(span string) bool {
			var first, last int
			_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // A single port leaves last at 0.
			return first <= port && port <= max(first, last)
		})
	})
}

func hasEmbeddedStore(ctx context.Context, nimbus thrift.Caller) bool {
	cfg, err := nimbusclient.ClusterConf(ctx, nimbus)
	return err == nil && conf.EmbeddedStore.Get(cfg) != ""
}

func askZooKeepers(ctx context.Context, cfg conf.Config, sockets procfs.NetTCP) []advice.ZooKeeper {
	hosts, port := conf.ZooKeeperServers.Get(cfg), conf.ZooKeeperPort.Get(cfg)
	servers := make([]advice.ZooKeeper, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() { servers[i] = askZooKeeper(ctx, net.JoinHostPort(host, strconv.Itoa(port)), sockets) })
	}
	asking.Wait()
	return servers
}

var (
	meanLatency    = regexp.MustCompile(`(?m)^Latency min/avg/max: [\d.]+/([\d.]+)/`)
	maxConnections = regexp.MustCompile(`(?m)^maxClientCnxns=(\d+)`)
)

// defaultMaxConnections is ZooKeeper's default limit, assumed for a server that does not allow the command "conf".
const defaultMaxConnections = 60

func askZooKeeper(ctx context.Context, address string, sockets procfs.NetTCP) advice.ZooKeeper {
	z := advice.ZooKeeper{Address: address, MaxConnections: defaultMaxConnections}
	began := time.Now()
	status, remote, err := sendFourLetterCommand(ctx, address, "srvr")
	z.Latency = time.Since(began)
	const established = 1
	for _, s := range sockets {
		if remote != nil && s.St == established && int(s.RemPort) == remote.Port && s.RemAddr.Equal(remote.IP) {
			z.Connections++
		}
	}
	switch mean := meanLatency.FindStringSubmatch(status); {
	case status == "" && remote != nil && z.Connections > 0 && ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded):
		z.MaxConnections = z.Connections // ZooKeeper closes the connections of a host that is at the limit.
		return z
	case err != nil:
		z.Error = err
		return z
	case strings.Contains(status, "not currently serving"):
		z.Error = errors.New("it runs, but has no quorum")
		return z
	case mean != nil:
		// A JVM's first answer is slow, so take the better of two. If the server's own mean latency is worse, that
		// counts.
		began = time.Now()
		_, _, _ = sendFourLetterCommand(ctx, address, "srvr")
		served, _ := time.ParseDuration(mean[1] + "ms")
		z.Latency = max(min(z.Latency, time.Since(began)), served)
	}
	settings, _, _ := sendFourLetterCommand(ctx, address, "conf")
	if limit := maxConnections.FindStringSubmatch(settings); limit != nil {
		z.MaxConnections, _ = strconv.Atoi(limit[1])
	}
	return z
}

// sendFourLetterCommand sends one of ZooKeeper's four-letter commands.
func sendFourLetterCommand(ctx context.Context, address, word string) (answer string, remote *net.TCPAddr, err error) {
	deadline := time.Now().Add(5 * time.Second)
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", nil, err
	}
	defer conn.Close()
	remote, _ = conn.RemoteAddr().(*net.TCPAddr)
	_ = conn.SetDeadline(deadline) // A failure shows in the write.
	if _, err := io.WriteString(conn, word); err != nil {
		return "", remote, err
	}
	text, err := io.ReadAll(io.LimitReader(conn, 64<<10))
	return string(text), remote, err
}
