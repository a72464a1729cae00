package logfile

import (
	"log/slog"

	"github.com/gale/gale/internal/conf"
)

// MaskAttr is a [slog.HandlerOptions.ReplaceAttr] that hides the secrets that an error may quote.
func MaskAttr(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		text := a.Value.String()
		if masked := conf.MaskedText(text); masked != text {
			return slog.String(a.Key, masked)
		}
	}
	return a
}
