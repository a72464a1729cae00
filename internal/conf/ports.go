package conf

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// A portClaim is a port that a daemon or its workers listen on.
type portClaim struct {
	daemon, key, host string
	port              int
}

func claimsOf(c Config, daemon string) (claims []portClaim) {
	host := BindHost.Get(c)
	add := func(key string, port int) {
		if port > 0 {
			claims = append(claims, portClaim{daemon, key, host, port})
		}
	}
	addKey := func(k Key[int]) { add(k.Name, k.Get(c)) }
	switch daemon {
	case "nimbus":
		if IsJStorm(c) || !NimbusTLSOnly.Get(c) {
			addKey(NimbusThriftPort)
		}
		if IsJStorm(c) && !NimbusTLSOnly.Get(c) {
			addKey(NimbusStormPort)
		}
		addKey(NimbusTLSPort)
	case "supervisor":
		for _, port := range SlotPorts(c) {
			add(SupervisorSlotsPorts.Name, port)
		}
		// The default port cannot conflict: if it is taken, a supervisor uses a free one.
		if SupervisorThriftPort.Get(c) != SupervisorThriftPort.Get(nil) {
			addKey(SupervisorThriftPort)
		}
	case "drpc":
		addKey(DRPCPort)
		addKey(DRPCInvocationsPort)
	case "ui":
		host = cmp.Or(UIHost.Get(c), host)
	}
	if daemon != "nimbus" && daemon != "supervisor" {
		settings := HTTPSettingsOf(c, daemon)
		add(settings.PortKey, settings.Port)
	}
	add(MetricsPorts.Name, MetricsPorts.Get(c)[daemon])
	return claims
}

// CheckPorts returns an error if a daemon is configured to use a port twice, or a port of the other daemons on its
// host.
func CheckPorts(c Config, daemon string, others []string) error {
	var taken []portClaim
	for _, other := range others {
		taken = append(taken, claimsOf(c, other)...)
	}
	isAny := func(host string) bool {
		ip, _ := netip.ParseAddr(host)
		return host == "" || ip.IsUnspecified()
	}
	for _, own := range claimsOf(c, daemon) {
		at := slices.IndexFunc(taken, func(t portClaim) bool {
			return t.port == own.port && (t.host == own.host || isAny(t.host) || isAny(own.host))
		})
		if at >= 0 {
			return fmt.Errorf("%s gives it port %d, which %s has by %s; change one of them", own.key, own.port, taken[at].daemon, taken[at].key)
		}
		taken = append(taken, own)
	}
	return nil
}
