// Package client calls DRPC servers, gale's or Storm's. [Execute] is for those who call a function, and [Invocations]
// is for the topologies that serve one.
package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

func hosts(cfg conf.Config) ([]string, error) {
	if hosts := conf.DRPCServers.Get(cfg); len(hosts) > 0 {
		return hosts, nil
	}
	return nil, fmt.Errorf("%s is not set: list the hosts that run gale drpc", conf.DRPCServers.Name)
}

// Execute calls a function on a random server. It tries another server only if it cannot connect, since a call that was
// sent may have had its effect.
func Execute(ctx context.Context, cfg conf.Config, dial func(address string) *thrift.Client, function, args string) (string, error) {
	hosts, errs := hosts(cfg)
	for _, i := range rand.Perm(len(hosts)) {
		server := dial(net.JoinHostPort(hosts[i], strconv.Itoa(conf.DRPCPort.Get(cfg))))
		result, err := storm.Execute.Call(ctx, server, storm.ExecuteArgs{FunctionName: function, FuncArgs: args})
		server.Close()
		if network, ok := errors.AsType[*net.OpError](err); !ok || network.Op != "dial" {
			return result, err
		}
		errs = errors.Join(errs, err)
	}
	return "", errs
}
