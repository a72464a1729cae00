package rest

import (
	"cmp"

	"github.com/gale/gale/internal/conf"
)

// masked parses a configuration, and hides its secrets: a Nimbus of Storm's has not.
func masked(text string) (cfg conf.Config, _ error) {
	err := cfg.UnmarshalJSON([]byte(cmp.Or(text, "{}")))
	return conf.Masked(cfg), err
}
