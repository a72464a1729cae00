// Package topologies looks up and changes running topologies, where that takes more than one call of Nimbus.
// [Scale] and [SetLogLevels] are the main changes.
package topologies

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Info returns a topology's executors and their statistics, without its errors.
func Info(ctx context.Context, nimbus thrift.Caller, name string) (storm.TopologyInfo, error) {
	args := storm.InfoByNameArgs{Name: name, Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}}
	return storm.GetTopologyInfoByNameWithOpts.Call(ctx, nimbus, args)
}

// ComponentIDs returns the sorted ids of the components that have an executor.
func ComponentIDs(info storm.TopologyInfo) []string {
	ids := []string{}
	for _, e := range info.Executors {
		ids = append(ids, e.ComponentID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Runtime returns a topology's runtime. The result is empty if Nimbus cannot tell, as Storm's cannot.
func Runtime(ctx context.Context, nimbus thrift.Caller, name string) gale.RuntimeInfo {
	info, _ := gale.GetRuntime.Call(ctx, nimbus, storm.NameArgs{Name: name})
	return info
}

// Conf returns a topology's configuration as Nimbus shows it, with its secrets masked.
func Conf(ctx context.Context, nimbus thrift.Caller, id string) (conf.Config, error) {
	text, err := storm.GetTopologyConf.Call(ctx, nimbus, storm.IDArgs{ID: id})
	if err != nil {
		return nil, err
	}
	var c conf.Config
	if err := c.UnmarshalJSON([]byte(text)); err != nil {
		return nil, fmt.Errorf("the configuration of %s is not a JSON object: %w", id, err)
	}
	// Storm lists an anonymous submitter as null.
	if users, ok := c[conf.TopologyUsers.Name].([]any); ok {
		c[conf.TopologyUsers.Name] = slices.DeleteFunc(users, func(user any) bool { return user == nil })
	}
	return conf.Check(c)
}

// ReadCode returns a topology's components, with their secrets masked. They come from a stormcode.ser if the argument
// names a readable file, and otherwise from Nimbus.
func ReadCode(ctx context.Context, nimbus thrift.Caller, idOrFile string) (code storm.StormTopology, _ error) {
	stored, err := os.ReadFile(idOrFile)
	if err != nil {
		code, err = storm.GetUserTopology.Call(ctx, nimbus, storm.IDArgs{ID: idOrFile})
		return stormwire.Masked(code), err
	}
	if err := stormwire.Decode(stored, &code); err != nil {
		return code, fmt.Errorf("%s is no stormcode.ser: %w", idOrFile, err)
	}
	return stormwire.Masked(code), nil
}

// KillCorrupt kills each topology whose blobs are lost, and returns the names of those that it has killed. It goes on
// after a kill that fails.
func KillCorrupt(ctx context.Context, nimbus thrift.Caller) (killed []string, _ error) {
	all, err := storm.GetTopologySummaries.Call(ctx, nimbus, thrift.Void{})
	for _, t := range all {
		if !strings.HasPrefix(t.SchedStatus, cluster.Broken) {
			continue
		}
		args := storm.KillArgs{Name: t.Name, Options: storm.KillOptions{WaitSecs: new(int32(0))}}
		if _, killErr := storm.KillTopologyWithOpts.Call(ctx, nimbus, args); killErr != nil {
			err = errors.Join(err, killErr)
		} else {
			killed = append(killed, t.Name)
		}
	}
	return killed, err
}
