package compat

import (
	"github.com/gale/gale/compat/internal/flux"
	"github.com/gale/gale/internal/plan"
)

// FluxOptions name a Flux file, and the sources of its substitutions.
type FluxOptions = flux.Options

// ErrJava is in the error of a Flux file that only a JVM can build.
var ErrJava = flux.ErrJava

// ReadFlux returns the topology of a Flux file of shell components, and its name if it has one.
func ReadFlux(o FluxOptions) (plan.Description, string, error) { return flux.Read(o) }
