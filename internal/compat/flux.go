package compat

import (
	"github.com/gale/gale/internal/compat/internal/flux"
	"github.com/gale/gale/internal/model"
)

// FluxOptions name a Flux file, and the sources of its substitutions.
type FluxOptions = flux.Options

// ErrJava is in the error of a Flux file that only a JVM can build.
var ErrJava = flux.ErrJava

// ReadFlux returns the topology of a Flux file of shell components, and its name if it has one.
func ReadFlux(o FluxOptions) (model.Description, string, error) { return flux.Read(o) }
