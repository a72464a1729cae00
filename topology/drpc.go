package topology

import (
	"context"
	"fmt"

	"github.com/gale/gale/internal/drpc/client"
)

// DRPCSpout adds a spout that emits a tuple for each call of a DRPC function on the servers in drpc.servers. Its
// fields are "args" and "return-info". The latter must reach a [Topology.DRPCReturn]. A call fails as soon as its
// tuple tree does.
func (t *Topology) DRPCSpout(id, function string) *SpoutSpec {
	return t.Spout(id, func() Spout { return &drpcSpout{function: function} }).Emits("args", "return-info")
}

// DRPCReturn adds a bolt that answers calls. The first field of its inputs is
// the result, as a string, and the second is the call's "return-info".
func (t *Topology) DRPCReturn(id string) *BoltSpec {
	return t.Bolt(id, func() Bolt { return &drpcReturn{} })
}

type drpcSpout struct {
	function string
	task     *Task
	servers  *client.Invocations
}

func (s *drpcSpout) Open(task *Task) (err error) {
	s.task = task
	s.servers, err = client.NewInvocations(task.Context(), task.Conf(), task.Credentials)
	if err == nil {
		s.servers.Watch(s.function, task.ReportError)
	}
	return err
}

func (s *drpcSpout) Close() error { return s.servers.Close() }

func (s *drpcSpout) Next(ctx context.Context, out *SpoutCollector) error {
	args, info, err := s.servers.Next(ctx, s.function)
	if info != "" {
		out.Track(String(info)).Emit(String(args), String(info))
	}
	s.report(err)
	return nil
}

func (s *drpcSpout) Fail(info Value, _ *SpoutCollector) error {
	s.report(s.servers.Fail(info.String()))
	return nil
}

// report shows the error of one server without crashing the spout, which serves the others too.
func (s *drpcSpout) report(err error) {
	if err != nil && s.task.Context().Err() == nil {
		s.task.ReportError(err)
	}
}

type drpcReturn struct{ servers *client.Invocations }

func (r *drpcReturn) Open(task *Task) (err error) {
	r.servers, err = client.NewInvocations(task.Context(), task.Conf(), task.Credentials)
	return err
}

func (r *drpcReturn) Close() error { return r.servers.Close() }

func (r *drpcReturn) Execute(in Tuple, _ *Collector) error {
	if in.Len() < 2 || in.Value(0).Kind() != KindString {
		return fmt.Errorf("%q must emit the result, as a string, and then the return-info, not %.200v", in.Component(), List(in.Values()...).String())
	}
	return r.servers.Return(in.Value(1).String(), in.Value(0).String())
}
