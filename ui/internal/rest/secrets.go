package rest

import (
	"cmp"

	"github.com/gale/gale/internal/conf"
)

// parseMaskedConf parses a configuration and masks its secrets, which Storm's Nimbus does not do.
func parseMaskedConf(text string) (cfg conf.Config, _ error) {
	err := cfg.UnmarshalJSON([]byte(cmp.Or(text, "{}")))
	return conf.Masked(cfg), err
}
