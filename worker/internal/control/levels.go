package control

import (
	"context"
	"log"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale/gale/internal/thrift/storm"
)

const (
	rootLogger = "ROOT"
	// componentKey is the attribute that names a task's logger.
	componentKey = "component"
)

var log4jLevels = map[string]slog.Level{
	"ALL": math.MinInt, "TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4, "OFF": math.MaxInt,
}

// Levels holds the levels that an operator has set, for ROOT and for components.
type Levels struct {
	byLogger atomic.Pointer[map[string]setting]
}

type setting struct {
	level slog.Level
	// until is when the setting ends, in Unix milliseconds, or 0 if it does not.
	until int64
}

// Set replaces all levels.
func (l *Levels) Set(levels map[string]storm.LogLevel) {
	byLogger := map[string]setting{}
	for name, wanted := range levels {
		if level, ok := log4jLevels[strings.ToUpper(wanted.TargetLogLevel)]; ok {
			byLogger[name] = setting{level, wanted.ResetLogLevelTimeoutEpoch}
		}
	}
	l.byLogger.Store(&byLogger)
}

func (l *Levels) of(component string) (slog.Level, bool) {
	if byLogger := l.byLogger.Load(); byLogger != nil {
		for _, name := range [...]string{component, rootLogger} {
			if s, ok := (*byLogger)[name]; ok && (s.until == 0 || time.Now().UnixMilli() < s.until) {
				return s.level, true
			}
		}
	}
	return 0, false
}

// builtIn is slog's own default, which writes through package log and so cannot be wrapped.
var builtIn = slog.Default()

// Install makes slog's default logger heed the levels, and returns it. A handler that the program has chosen is kept.
func (l *Levels) Install() *slog.Logger {
	inner := slog.Default().Handler()
	if slog.Default() == builtIn {
		inner = slog.NewTextHandler(os.Stderr, nil)
	}
	// Package log is left as it is, so that no level can hide the message of log.Fatal.
	defer log.SetFlags(log.Flags())
	defer log.SetOutput(log.Writer())
	slog.SetDefault(slog.New(handler{Handler: inner, levels: l}))
	return slog.Default()
}

type handler struct {
	slog.Handler
	levels    *Levels
	component string
}

func (worker handler) Enabled(ctx context.Context, level slog.Level) bool {
	if least, ok := worker.levels.of(worker.component); ok {
		return level >= least
	}
	return worker.Handler.Enabled(ctx, level)
}

func (worker handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		if attr.Key == componentKey && worker.component == "" {
			worker.component = attr.Value.String()
		}
	}
	worker.Handler = worker.Handler.WithAttrs(attrs)
	return worker
}

func (worker handler) WithGroup(name string) slog.Handler {
	worker.Handler = worker.Handler.WithGroup(name)
	return worker
}
