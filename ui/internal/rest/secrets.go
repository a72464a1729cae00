package rest

import (
	"cmp"

	"github.com/gale/gale/internal/conf"
)

// parseMaskedConf parses a configuration, and hides its secrets: a Nimbus of Storm's has not.
func parseMaskedConf(text string) (cfg conf.Config, _ error) {
	err := cfg.UnmarshalJSON([]byte(cmp.Or(text, "{}")))
	return conf.Masked(cfg), err
}
