package main

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/layouts"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/compat/stormclient"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
)

func confSources(c *cli.Context) conf.Sources {
	return conf.Sources{File: c.String(configFlag), Options: c.StringSlice(optionFlag), Home: stormclient.FindHome(os.Args[0])}
}

// daemonConf loads the configuration that a daemon on this host would have.
func daemonConf(c *cli.Context) (conf.Config, error) { return conf.Load(confSources(c)) }

// clientConf loads the configuration of a client, which prefers ~/.storm/storm.yaml.
func clientConf(c *cli.Context) (conf.Config, error) {
	s := confSources(c)
	s.Client = true
	return conf.Load(s)
}

// completeFromNimbus takes the keys from Nimbus if all of them have their defaults, since gale dev sets them itself.
// The verbs that use it also work without a Nimbus, so it waits only briefly for one.
func completeFromNimbus(ctx context.Context, cfg conf.Config, keys ...string) conf.Config {
	defaults := conf.Defaults()
	if slices.ContainsFunc(keys, func(key string) bool { return !reflect.DeepEqual(cfg[key], defaults[key]) }) {
		return cfg
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	nimbus := nimbusclient.New(cfg)
	defer nimbus.Close()
	clusterConf, err := nimbusclient.ClusterConf(ctx, nimbus)
	if err != nil {
		return cfg
	}
	cfg = maps.Clone(cfg)
	for _, key := range keys {
		cfg[key] = clusterConf[key]
	}
	return cfg
}

func connect(c *cli.Context) (*nimbusclient.Client, error) {
	cfg, err := clientConf(c)
	if err != nil {
		return nil, err
	}
	return nimbusclient.New(cfg), nil
}

type clientAction func(context.Context, *cli.Context, *nimbusclient.Client) error

// withClient runs an action with a client of Nimbus. It sets no time limit, because each call has its own.
func withClient(action clientAction) cli.ActionFunc {
	return func(c *cli.Context) error {
		nimbus, err := connect(c)
		if err != nil {
			return err
		}
		defer nimbus.Close()
		return action(c.Context, c, nimbus)
	}
}

// withNimbus is like withClient, for an action that only makes Thrift calls.
func withNimbus(action func(context.Context, *cli.Context, thrift.Caller) error) cli.ActionFunc {
	return withClient(func(ctx context.Context, c *cli.Context, nimbus *nimbusclient.Client) error {
		return action(ctx, c, nimbus)
	})
}

// withStore runs an action with a connection to ZooKeeper, for verbs that must also work while Nimbus is down.
func withStore(action func(*cli.Context, store.Store) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		cfg, err := clientConf(c)
		if err != nil {
			return err
		}
		s, err := store.Open(c.Context, completeFromNimbus(c.Context, cfg, conf.ZooKeeperServers.Name, conf.ZooKeeperPort.Name), slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer s.Close()
		return action(c, s)
	}
}

func openState(c *cli.Context, nodes store.Store) (*cluster.State, error) {
	cfg, err := clientConf(c)
	if err != nil {
		return nil, err
	}
	return layouts.Open(c.Context, nodes, cfg)
}

func withInspector(action func(*cli.Context, *cluster.Inspector) error) cli.ActionFunc {
	return withStore(func(c *cli.Context, nodes store.Store) error {
		state, err := openState(c, nodes)
		if err != nil {
			return err
		}
		return action(c, cluster.NewInspector(state.Layout))
	})
}
