package plugins

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// arguments are those of one call, by the names that the JVM reads.
type arguments map[string]any

// invoke makes a call whose arguments do not depend on the JVM. The caller in ctx becomes Storm's ReqContext.
func (h *Host) invoke(ctx context.Context, method string, args arguments, result any) error {
	c := auth.CallerOf(ctx)
	caller := struct {
		Principal     string `json:"principal,omitempty"`
		RealPrincipal string `json:"realPrincipal,omitempty"`
		Address       string `json:"address,omitempty"`
	}{Principal: c.Principal, RealPrincipal: c.RealPrincipal}
	if c.From.IsValid() {
		caller.Address = c.From.WithZone("").String()
	}
	args["caller"] = caller
	return h.call(ctx, method, func(*process) (any, error) { return args, nil }, result)
}

// BeforeStorm2 implements [auth.Plugin].
func (h *Host) BeforeStorm2() bool { return jvm.Before(h.launch.install.Runtime, 2) }

// Permit implements [auth.Plugin].
func (h *Host) Permit(ctx context.Context, kind conf.PluginKind, q auth.Question) (permitted bool, err error) {
	args := arguments{"kind": kind, "operation": q.Operation, "conf": q.Conf}
	if q.Live {
		args["live"] = true
	}
	err = h.invoke(auth.WithCaller(ctx, q.Caller), "permit", args, &permitted)
	return permitted, err
}

// Validate returns nil only if the validator accepts a submit. It applies what the validator has changed to args.
func (h *Host) Validate(ctx context.Context, args *storm.SubmitArgs) error {
	own, err := stormwire.ParseConf(args.JSONConf)
	if err != nil {
		return err
	}
	cfg, confErr := stormwire.EncodeConf(own)
	code, err := thrift.Marshal(&args.Topology)
	if err := errors.Join(confErr, err); err != nil {
		return err
	}
	var result struct {
		Refusal *string
		Conf    conf.Config
		Code    []byte
	}
	if err := h.invoke(ctx, "validate", arguments{"name": args.Name, "conf": cfg, "code": code}, &result); err != nil {
		return fmt.Errorf("the topology is refused, since the class in %s gave no answer: %w", conf.TopologyValidator.Name, err)
	} else if result.Refusal != nil {
		return errors.New(*result.Refusal)
	}
	if result.Conf != nil {
		text, err := result.Conf.MarshalJSON()
		if err != nil {
			return err
		}
		args.JSONConf = string(text)
	}
	if result.Code == nil {
		return nil
	}
	args.Topology = storm.StormTopology{}
	return thrift.Unmarshal(result.Code, &args.Topology)
}

// Notify tells the notifier of an action on a topology, such as killTopology.
func (h *Host) Notify(ctx context.Context, name, action string) error {
	return h.invoke(ctx, "notify", arguments{"name": name, "action": action}, nil)
}

// PopulateCredentials returns a new topology's credentials, with those that the credential plug-ins add.
func (h *Host) PopulateCredentials(ctx context.Context, credentials map[string]string, cfg conf.Config, owner string) (all map[string]string, err error) {
	err = h.invoke(ctx, "populate", arguments{"credentials": credentials, "conf": cfg, "owner": owner}, &all)
	return all, err
}

// RenewCredentials returns a topology's credentials as the renewers leave them.
func (h *Host) RenewCredentials(ctx context.Context, credentials map[string]string, cfg conf.Config, owner string) (all map[string]string, err error) {
	err = h.invoke(ctx, "renew", arguments{"credentials": credentials, "conf": cfg, "owner": owner}, &all)
	return all, err
}

// ResolveRacks maps host names to racks.
func (h *Host) ResolveRacks(ctx context.Context, hosts []string) (racks map[string]string, err error) {
	err = h.invoke(ctx, "resolve", arguments{"hosts": hosts}, &racks)
	return racks, err
}

// CollectCredentials returns what these IAutoCredentials classes collect on a client, such as its Kerberos ticket.
func CollectCredentials(ctx context.Context, cfg conf.Config, classes []conf.JavaPlugin) (collected map[string]string, _ error) {
	h, err := Start(ctx, cfg, classes, nil, slog.New(slog.DiscardHandler))
	if h == nil {
		return nil, err
	}
	defer h.Close()
	if err := h.invoke(ctx, "collect", arguments{}, &collected); err != nil {
		return nil, fmt.Errorf("a class of %s has failed: %w", classes[0].Key, withOutput(err))
	}
	return collected, nil
}
