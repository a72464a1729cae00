package dev

import (
	"context"
	"log/slog"
	"sync"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/logfile"
)

// logToFiles gives each daemon the log file that it would have in a process of its own. Records also go to terminal.
func logToFiles(cfg conf.Config, terminal slog.Handler) (stop func(), _ error) {
	ctx, cancel := context.WithCancel(context.Background())
	var rotation sync.WaitGroup
	stop = func() {
		cancel()
		rotation.Wait()
	}
	handler := daemonFileHandler{terminal, map[string]slog.Handler{}}
	for _, name := range []string{"nimbus", "supervisor", "ui", "drpc"} {
		file, err := logfile.OpenDaemon(cfg, name)
		if err != nil {
			stop()
			return nil, err
		}
		handler.files[name] = slog.NewTextHandler(file, &slog.HandlerOptions{ReplaceAttr: logfile.MaskAttr})
		rotation.Go(func() {
			defer file.Close()
			logfile.PolicyOf(cfg).RunRotation(ctx, file, nil)
		})
	}
	slog.SetDefault(slog.New(handler))
	return stop, nil
}

// daemonFileHandler adds a daemon's log file to each logger that is made with the attribute "daemon".
type daemonFileHandler struct {
	slog.Handler
	files map[string]slog.Handler
}

func (h daemonFileHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		if file := h.files[attr.Value.String()]; attr.Key == "daemon" && file != nil {
			return slog.NewMultiHandler(h.Handler, file).WithAttrs(attrs)
		}
	}
	return h.Handler.WithAttrs(attrs)
}
