package rest

import (
	"encoding/json"
	"errors"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/observe/workerdebug"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift/storm"
)

func (a api) routeActions(mux web.Mux) {
	const topology = " /api/v1/topology/{id}/"
	for route, act := range map[string]func(r *http.Request, name string) (operation string, _ error){
		"activate": a.activate, "deactivate": a.deactivate, "kill/{wait}": a.kill, "rebalance/{wait}": a.rebalance,
		"debug/{action}/{percent}": a.debug, "component/{component}/debug/{action}/{percent}": a.debug,
	} {
		mux.Handle("POST"+topology+route, web.SameOriginOnly(func(r *http.Request) (any, error) {
			info, err := a.info(r)
			if err != nil {
				return nil, err
			}
			operation, err := act(r, info.Name)
			reply := object{"topologyOperation": operation, "topologyId": info.ID, "status": "success"}
			if component := r.PathValue("component"); component != "" {
				reply["componentId"] = component
			}
			return reply, err
		}))
	}
	mux.Handle("POST"+topology+"logconfig", web.SameOriginOnly(a.setLogConfig))
	for route, action := range map[string]storm.ProfileAction{
		"start/{worker}/{minutes}": storm.StopProfile, "stop/{worker}": storm.StopProfile, "dumpprofile/{worker}": storm.DumpProfile,
		"dumpjstack/{worker}": storm.DumpStacks, "dumpheap/{worker}": storm.DumpHeap, "restartworker/{worker}": storm.RestartWorker,
	} {
		handler := web.SameOriginOnly(func(r *http.Request) (any, error) { return a.profile(r, action) })
		mux.Handle("GET"+topology+"profiling/"+route, handler)
		mux.Handle("POST"+topology+"profiling/"+route, handler)
	}
}

func (a api) activate(r *http.Request, name string) (string, error) {
	_, err := storm.Activate.Call(r.Context(), a.nimbus, storm.NameArgs{Name: name})
	return "activate", err
}

func (a api) deactivate(r *http.Request, name string) (string, error) {
	_, err := storm.Deactivate.Call(r.Context(), a.nimbus, storm.NameArgs{Name: name})
	return "deactivate", err
}

func parseCount(what, text string) (*int32, error) {
	n, err := web.ParseNumber(what, text, math.MaxInt32)
	return new(int32(n)), err
}

func (a api) kill(r *http.Request, name string) (string, error) {
	wait, err := parseCount("the wait", r.PathValue("wait"))
	if err == nil {
		_, err = storm.KillTopologyWithOpts.Call(r.Context(), a.nimbus, storm.KillArgs{Name: name, Options: storm.KillOptions{WaitSecs: wait}})
	}
	return "kill", err
}

func (a api) rebalance(r *http.Request, name string) (_ string, err error) {
	// A json.Number may come in quotes, as it does in Storm's own example.
	var body struct {
		RebalanceOptions struct {
			NumWorkers json.Number
			Executors  map[string]json.Number
		}
	}
	if err := web.ReadJSON(r, &body); err != nil {
		return "", err
	}
	options := storm.RebalanceOptions{NumExecutors: map[string]int32{}}
	options.WaitSecs, err = parseCount("the wait", r.PathValue("wait"))
	if err != nil {
		return "", err
	}
	if workers := body.RebalanceOptions.NumWorkers; workers != "" {
		options.NumWorkers, err = parseCount("numWorkers", workers.String())
		if err != nil {
			return "", err
		}
	}
	for id, executors := range body.RebalanceOptions.Executors {
		n, err := parseCount("executors", executors.String())
		if err != nil {
			return "", err
		}
		options.NumExecutors[id] = *n
	}
	_, err = storm.Rebalance.Call(r.Context(), a.nimbus, storm.RebalanceArgs{Name: name, Options: options})
	return "rebalance", err
}

func (a api) debug(r *http.Request, name string) (string, error) {
	action := r.PathValue("action")
	percent, err := strconv.ParseFloat(r.PathValue("percent"), 64)
	if err != nil || !(percent >= 0 && percent <= 100) || action != "enable" && action != "disable" {
		return "", web.Errorf(http.StatusBadRequest, "debug takes enable or disable, and then a percentage from 0 to 100")
	}
	_, err = storm.Debug.Call(r.Context(), a.nimbus, storm.DebugArgs{Name: name, Component: r.PathValue("component"), Enable: action == "enable", SamplingPercentage: percent})
	return "debug/" + action, err
}

func (a api) logConfig(r *http.Request) (any, error) {
	config, err := storm.GetLogConfig.Call(r.Context(), a.nimbus, storm.NameArgs{Name: r.PathValue("id")})
	levels := object{}
	for logger, l := range config.NamedLoggerLevel {
		levels[logger] = object{
			"target_level": l.TargetLogLevel, "reset_level": orNull(l.ResetLogLevel), "timeout": l.ResetLogLevelTimeoutSecs, "timeout_epoch": l.ResetLogLevelTimeoutEpoch,
		}
	}
	return object{"namedLoggerLevels": levels}, err
}

func (a api) setLogConfig(r *http.Request) (any, error) {
	var body struct {
		NamedLoggerLevels map[string]struct {
			Level   string `json:"target_level"`
			Timeout int32
		}
	}
	if err := web.ReadJSON(r, &body); err != nil {
		return nil, err
	}
	levels := map[string]storm.LogLevel{}
	for logger, l := range body.NamedLoggerLevels {
		levels[logger] = (storm.LogLevel{Action: storm.RemoveLevel})
		if l.Level != "" {
			levels[logger] = storm.LogLevel{Action: storm.UpdateLevel, TargetLogLevel: strings.ToUpper(l.Level), ResetLogLevelTimeoutSecs: l.Timeout}
		}
	}
	if _, err := storm.SetLogConfig.Call(r.Context(), a.nimbus, storm.LogConfigArgs{Name: r.PathValue("id"), Config: storm.LogConfig{NamedLoggerLevel: levels}}); err != nil {
		return nil, err
	}
	return a.logConfig(r)
}

// dumpTimeout is shorter than the time limit of an HTTP request, so that the reply can still say that a dump is
// pending.
const dumpTimeout = 25 * time.Second

func (a api) profile(r *http.Request, action storm.ProfileAction) (any, error) {
	id, worker := r.PathValue("id"), r.PathValue("worker")
	host, portText, _ := net.SplitHostPort(worker) // a wrong address has no port
	port, err := web.ParseNumber("the port in HOST:PORT", portText, math.MaxUint16)
	if err != nil {
		return nil, err
	}
	reply, stamp := object{"status": "ok", "id": worker}, time.Now().UnixMilli()
	if text := r.PathValue("minutes"); text != "" {
		minutes, err := web.ParseNumber("the timeout", text, math.MaxInt32)
		if err != nil {
			return nil, err
		}
		stamp += minutes * time.Minute.Milliseconds()
		reply.with(object{"timeout": text, "dumplink": a.dumps(host, port, id)})
	} else if action == storm.StopProfile {
		stamp = 0
	}
	request := storm.ProfileRequest{NodeInfo: storm.NodeInfo{Node: host, Port: []int64{port}}, Action: action, TimeStamp: stamp}
	_, err = storm.SetWorkerProfiler.Call(r.Context(), a.nimbus, storm.ProfilerArgs{ID: id, ProfileRequest: request})
	if err != nil || !workerdebug.IsDump(action) {
		return reply, err
	}
	file, err := workerdebug.AwaitDump(r.Context(), a.nimbus, id, request, dumpTimeout)
	if errors.Is(err, workerdebug.ErrUnconfirmed) {
		return reply.with(object{"status": "pending", "message": err.Error()}), nil
	}
	return reply.with(object{"file": file}), err
}
