package conf

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// checkSetting is checkValue for what a user has just written, in a file or an option. It also refuses common typing
// errors, which checkValue must accept so that stored configurations still load.
func checkSetting(name string, v any) (any, error) {
	v, err := checkValue(name, v)
	if err == nil {
		_, err = stockValue(name, v)
	}
	if err != nil {
		return nil, err
	}
	if !slices.Contains(knownKeys(), name) {
		return v, nil
	}
	items, isList := v.([]any)
	if !isList {
		items = []any{v}
	}
	for _, item := range items {
		text, _ := item.(string)
		if curlyQuoted().MatchString(text) {
			return nil, fmt.Errorf(`%s: the value is in curly quotes, which would be a part of it; use " instead`, name)
		}
		if text != "" && matchesAny(hostKeys, name) {
			err = checkHost(name, text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return v, nil
}

const hostKeys = `nimbus.seeds nimbus.host storm.zookeeper.servers drpc.servers ui.host gale.bind.host storm.local.hostname supervisor.hostname`

var (
	// In a list, commas split a text in curly quotes, so only the opening quote is looked for.
	curlyQuoted = lazyPattern(`^[“”„‘’]`)
	hostName    = lazyPattern(`^[\w.-]+$`)
)

func checkHost(key, written string) error {
	host, isZooKeeper := written, key == ZooKeeperServers.Name
	bare, digits, err := net.SplitHostPort(written)
	_, portErr := port(digits)
	hasPort := err == nil && portErr == nil
	if isZooKeeper && hasPort {
		host = bare
	} else if isZooKeeper {
		host = strings.Trim(host, "[]")
	}
	_, err = netip.ParseAddr(host)
	switch {
	case err == nil || hostName().MatchString(host):
		return nil
	case strings.Contains(written, ",") && strings.HasSuffix(key, "s"):
		return fmt.Errorf(`%s is not one host; write a list, as in ["a", "b"]`, describe(written))
	case hasPort && !isZooKeeper:
		return fmt.Errorf("want a host without a port, which has a key of its own, not %s", describe(written))
	}
	return fmt.Errorf("want a host's name or address, not %s", describe(written))
}
