package advice

import (
	"fmt"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
)

// The kinds of finding about a cluster or a host.
const (
	NoNimbus             Kind = "no-nimbus"
	ManySlots            Kind = "more-slots-than-cores"
	SharedHost           Kind = "supervisor-beside-nimbus"
	ClockSkew            Kind = "clock-skew"
	FewDescriptors       Kind = "descriptor-limit"
	FewPorts             Kind = "ephemeral-ports"
	SlowZooKeeper        Kind = "zookeeper-latency"
	ZooKeeperConnections Kind = "zookeeper-connections"
	InsideInstall        Kind = "data-in-install"
	FullDisk             Kind = "disk-space"
)

// Environment is what was observed of a cluster, and of the host that gale doctor runs on. A field is zero if it could
// not be observed.
type Environment struct {
	// NimbusError says why Nimbuses and Hosts are empty.
	NimbusError error
	Nimbuses    []string
	Hosts       []gale.Host

	// Descriptors is the hard limit of open files.
	Descriptors uint64
	// FirstEphemeral and LastEphemeral bound the ports for outgoing connections. EphemeralInUse of them are taken.
	FirstEphemeral, LastEphemeral, EphemeralInUse int
	// ExposedPorts are gale's ports that lie in the ephemeral range and are not reserved.
	ExposedPorts []int
	ZooKeepers   []ZooKeeper
	Directories  []Directory
}

// ZooKeeper is one server of the ensemble.
type ZooKeeper struct {
	Address string
	Error   error
	Latency time.Duration
	// Connections counts this host's connections to the server. MaxConnections is the server's limit for one host, or 0
	// for none.
	Connections, MaxConnections int
}

// Directory is a directory that a daemon writes to, with the space on its disk.
type Directory struct {
	Key, Path   string
	InInstall   bool
	Free, Total uint64
}

const (
	minDescriptors      = 16384
	maxClockSkew        = 2 * time.Second
	maxZooKeeperLatency = 100 * time.Millisecond
	nearLimitShare      = 0.8
	// A disk counts as nearly full when its free space is below both of these.
	minFreeShare, minFreeBytes = 0.1, 20 << 30
)

// DiagnoseEnvironment reports what is wrong in a cluster and on a host. It is the logic of gale doctor without a
// topology.
func DiagnoseEnvironment(s Environment) Report {
	findings := []Finding{}
	add := func(kind Kind, subject, title, evidence, remedy string) {
		findings = append(findings, Finding{Kind: kind, Subject: subject, Title: title, Evidence: []string{evidence}, Remedy: remedy})
	}
	if s.NimbusError != nil {
		add(NoNimbus, "", "Nimbus does not answer", s.NimbusError.Error(), "Start it, or check "+conf.NimbusSeeds.Name+".")
	}
	s.checkZooKeepers(add)
	s.checkHosts(add)
	s.checkThisHost(add)
	if len(findings) == 0 {
		return Report{gale.OK, fmt.Sprintf("The cluster, with %s, and this host are healthy.", topologyhealth.Plural(len(s.Hosts), "host")), findings}
	}
	return Report{gale.Warning, topologyhealth.Plural(len(findings), "finding") + ":", findings}
}

type addFinding func(kind Kind, subject, title, evidence, remedy string)

func (s Environment) checkZooKeepers(add addFinding) {
	for _, z := range s.ZooKeepers {
		switch {
		case z.Error != nil:
			add(SlowZooKeeper, z.Address, "ZooKeeper at "+z.Address+" does not answer", z.Error.Error(), "Start it, or check "+conf.ZooKeeperServers.Name+".")
		case z.Latency > maxZooKeeperLatency:
			add(SlowZooKeeper, z.Address, "ZooKeeper at "+z.Address+" is slow", "An answer takes "+formatSeconds(z.Latency.Seconds())+".",
				"Give its transaction log a disk of its own, and keep workers off its host.")
		}
		if z.MaxConnections > 0 && float64(z.Connections) >= nearLimitShare*float64(z.MaxConnections) {
			add(ZooKeeperConnections, z.Address, "This host is near the connection limit of ZooKeeper at "+z.Address,
				fmt.Sprintf("It has %d of %d. Each JVM worker takes at least one; native workers take none.", z.Connections, z.MaxConnections), "Raise maxClientCnxns in zoo.cfg.")
		}
	}
}

func (s Environment) checkHosts(add addFinding) {
	for _, h := range s.Hosts {
		if h.Cores > 0 && h.Slots > max(h.Cores, 4) {
			add(ManySlots, h.Name, h.Name+" has more slots than cores", fmt.Sprintf("It has %d slots on %s.", h.Slots, topologyhealth.Plural(int(h.Cores), "core")),
				"Shorten "+conf.SupervisorSlotsPorts.Name+" there. One native worker can use all cores.")
		}
		if skew := (time.Duration(h.ClockAheadMillis) * time.Millisecond).Abs(); skew > maxClockSkew {
			add(ClockSkew, h.Name, "The clock of "+h.Name+" is off", "It differs from that of Nimbus by "+formatSeconds(skew.Seconds())+".",
				"Run a time service on both. Windows in processing time and the order of logs depend on it.")
		}
		for _, nimbus := range s.Nimbuses {
			if len(s.Hosts) > 1 && h.Slots > 0 && !h.Drained && strings.EqualFold(nimbus, h.Name) {
				add(SharedHost, h.Name, "A supervisor runs beside Nimbus on "+h.Name, "A worker there can starve Nimbus of CPU, memory and disk.",
					"Move the workers away with: "+commandLine("drain", h.Name))
				break
			}
		}
	}
}

func (s Environment) checkThisHost(add addFinding) {
	if s.Descriptors > 0 && s.Descriptors < minDescriptors {
		add(FewDescriptors, "", "The limit of open files is low", fmt.Sprintf("The hard limit is %d.", s.Descriptors),
			fmt.Sprintf("Raise it to at least %d for the daemons, by LimitNOFILE or in limits.conf.", minDescriptors))
	}
	if all := s.LastEphemeral - s.FirstEphemeral + 1; s.FirstEphemeral > 0 && float64(s.EphemeralInUse) >= nearLimitShare*float64(all) {
		add(FewPorts, "", "Ports for outgoing connections run short", fmt.Sprintf("%d of %d are in use.", s.EphemeralInUse, all),
			"Find the code that connects for each tuple, and keep its connections open. Or widen net.ipv4.ip_local_port_range.")
	}
	if len(s.ExposedPorts) > 0 {
		add(FewPorts, "", "An outgoing connection can take a port of gale's", fmt.Sprintf("The ports %v lie in the ephemeral range, %d to %d.", s.ExposedPorts, s.FirstEphemeral, s.LastEphemeral),
			"List them in net.ipv4.ip_local_reserved_ports, or choose others.")
	}
	for _, f := range s.Directories {
		if f.InInstall {
			add(InsideInstall, f.Path, f.Key+" lies inside the install folder", "It is "+f.Path+". An upgrade that replaces that folder would take it along.",
				"Stop the daemons, move it elsewhere, and set "+f.Key+".")
		}
		if f.Free < minFreeBytes && float64(f.Free) < minFreeShare*float64(f.Total) {
			add(FullDisk, f.Path, "The disk of "+f.Key+" is nearly full", fmt.Sprintf("%d of %d MiB are free at %s.", f.Free>>20, f.Total>>20, f.Path), "Free some, or move that folder.")
		}
	}
}
