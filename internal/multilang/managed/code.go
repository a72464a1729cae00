package managed

import (
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
)

// Code returns the code of a component whose child speaks the managed protocol.
func Code(c model.Component) *blueprint.Component {
	maxInFlight, pipelined := conf.ShellMaxInFlight.Lookup(c.Conf)
	newInstance := func() any {
		switch {
		case c.Role == model.Spout && c.Source.Replays:
			return ReplayingSpout{&Spout{argv: c.Command}}
		case c.Role == model.Spout:
			return &Spout{argv: c.Command}
		case pipelined:
			return newPipelinedBolt(c.Command, maxInFlight)
		}
		return NewBolt(c.Command)
	}
	return &blueprint.Component{
		Component: c, New: newInstance, Replays: func() bool { return c.Source.Replays },
		// Without checkpoints, a spout that replays by its positions would lose each tuple that fails.
		MayHaveState: c.Role == model.Bolt && !pipelined, NeedsCheckpoints: c.Windows != nil || c.Source.Replays,
	}
}
