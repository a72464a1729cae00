// Package logview is the log viewer and its client. The daemon ([Run], server.go) serves one host's logs over HTTP,
// with secrets masked. The [Client] finds a topology's workers, and [Client.Read] merges their lines by time, for gale
// logs and the UI.
package logview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"mime"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/server/web"
)

// defaultPage is the length of a page in Storm's log viewer.
const defaultPage = 50 << 10

// Run runs the log viewer daemon until ctx ends.
func Run(ctx context.Context, cfg conf.Config) error {
	server, permit, err := newSecurity(cfg)
	if err != nil {
		return err
	}
	listener, err := web.Listen(conf.BindHost.Get(cfg), server.Port, server.PortKey)
	if err != nil {
		return err
	}
	defer listener.Close()
	mux, log := http.NewServeMux(), slog.With("daemon", "logviewer")
	AddRoutes(mux, cfg, permit)
	web.AddProbes(mux, "logviewer", func(context.Context) error {
		_, err := os.ReadDir(conf.StormLogDir.Get(cfg))
		return err
	}, nil)
	handler, err := server.Wrap(listener, mux, log, "read this host's logs")
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr())
	return web.Serve(ctx, listener, server.TLS, handler, log)
}

// AddRoutes adds the routes of the log viewer: gale's own, and those that the links in Storm's REST API lead to.
func AddRoutes(mux web.Mux, cfg conf.Config, permit Permit) {
	workers := logDir{dir: artifacts.Root(cfg), allows: func(name string) bool { return strings.Count(name, "/") == 2 }, permit: permit}
	daemons := logDir{dir: conf.StormLogDir.Get(cfg), allows: regexp.MustCompile(`^[^/]+\.log(\.[^/]+)?$`).MatchString, permit: permit}
	mux.Handle("GET "+linesRoute, workers.serveJSON(logDir.lines))
	mux.Handle("GET "+filesRoute, workers.serveJSON(func(d logDir, r *http.Request) (any, error) { return d.list(r.FormValue("dir")) }))
	// Storm 1.x has no prefix.
	for _, prefix := range []string{"GET /api/v1", "GET "} {
		mux.Handle(prefix+"/log", workers.serve(logDir.page))
		mux.Handle(prefix+"/daemonlog", daemons.serve(logDir.page))
		mux.Handle(prefix+"/download", workers.serve(logDir.download))
		mux.Handle(prefix+"/daemondownload", daemons.serve(logDir.download))
		mux.Handle(prefix+"/listLogs", workers.serveJSON(logDir.listLogs))
		mux.Handle(prefix+"/dumps/{topology}/{worker}", workers.serveJSON(logDir.listDumps))
		mux.Handle(prefix+"/dumps/{topology}/{worker}/{name}", workers.serve(func(d logDir, w http.ResponseWriter, r *http.Request) {
			d.send(w, r, dumpsDir(r)+"/"+r.PathValue("name"))
		}))
	}
}

func (d logDir) lines(r *http.Request) (any, error) {
	name, text := r.FormValue("file"), r.FormValue("search")
	last, err := web.ParseNumber("last", cmp.Or(r.FormValue("last"), "100"), math.MaxInt32)
	if err != nil {
		return nil, err
	}
	maxBytes, err := web.ParseNumber("bytes", cmp.Or(r.FormValue("bytes"), strconv.Itoa(maxTail)), math.MaxInt32)
	if err != nil {
		return nil, err
	}
	log, err := d.openLog(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Chunk{Cursor: fromStart}, nil
	} else if err != nil {
		return nil, err
	}
	defer log.Close()
	at, resumed := parseCursor(r.FormValue("cursor"))
	switch {
	case text == "" && resumed:
		return log.resume(at)
	case text == "":
		return d.tail(name, log, int(last), min(maxBytes, maxTail))
	}
	offset, gap := log.offsetOf(at)
	most := int(min(last, maxMatches))
	if resumed {
		most = maxMatches
	}
	found, err := log.search(r.Context(), offset, text, most)
	found.Gap = found.Gap || gap
	if err != nil || resumed {
		return found, err
	}
	return d.searchRotated(r.Context(), name, text, most, found)
}

// tail returns a log's last lines. It says so if the missing ones are in rotated files, which it does not read because
// they take long to unpack.
func (d logDir) tail(name string, log openLog, lines int, maxBytes int64) (Chunk, error) {
	c, found, err := log.tail(lines, maxBytes)
	if err != nil || found == lines || c.Short != "" {
		return c, err
	}
	files, err := d.list(path.Dir(name))
	if slices.ContainsFunc(files, func(f File) bool { return isRotationOf(name, f) }) {
		c.Short = fmt.Sprintf("it was rotated %d lines ago, and only a search reads the rotated files", found)
	}
	return c, err
}

func isRotationOf(name string, f File) bool {
	number, rotated := strings.CutPrefix(f.Name, path.Base(name)+".")
	return rotated && strings.Trim(number, "0123456789") == ".gz"
}

// searchRotated adds the matches of a log's rotated files. It goes from the newest back, until it has enough.
func (d logDir) searchRotated(ctx context.Context, name, text string, most int, found Chunk) (Chunk, error) {
	files, err := d.list(path.Dir(name))
	for _, file := range slices.Backward(files) {
		if found.Gap || !isRotationOf(name, file) {
			continue
		}
		log, err := d.openLog(path.Join(path.Dir(name), file.Name))
		if err != nil {
			continue // The file was rotated meanwhile.
		}
		older, err := log.search(ctx, 0, text, most-len(found.Lines))
		if err := errors.Join(err, log.Close()); err != nil {
			return found, err
		}
		found.Lines = append(older.Lines, found.Lines...)
		found.Times = append(older.Times, found.Times...)
		found.Gap = older.Gap
	}
	return found, err
}

// page sends a part of a log as plain text: its end, unless start says otherwise.
func (d logDir) page(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("file")
	if strings.HasSuffix(name, ".gz") {
		d.send(w, r, name)
		return
	}
	f, info, err := d.open(name)
	if err != nil {
		web.WriteError(w, err)
		return
	}
	defer f.Close()
	length, start := int64(defaultPage), int64(-1)
	for parameter, n := range map[string]*int64{"length": &length, "start": &start} {
		if text := r.FormValue(parameter); text != "" {
			*n, err = web.ParseNumber(parameter, text, math.MaxInt64/2)
			if err != nil {
				web.WriteError(w, err)
				return
			}
		}
	}
	if start < 0 {
		start = max(info.Size()-length, 0)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	// A secret's name may lie before the page.
	before := min(start, maxLine)
	_ = copyMasked(w, io.NewSectionReader(f, start-before, max(info.Size()-start+before, 0)), before, before+length) // An error means that the client has gone.
}

func (d logDir) download(w http.ResponseWriter, r *http.Request) { d.send(w, r, r.FormValue("file")) }

func (d logDir) send(w http.ResponseWriter, r *http.Request, name string) {
	f, info, err := d.open(name)
	if err != nil {
		web.WriteError(w, err)
		return
	}
	defer f.Close()
	SetAttachmentHeaders(w, info.Name())
	if !isLog(info.Name()) {
		http.ServeContent(w, r, "", info.ModTime(), f)
	} else if copyMaskedFile(w, io.LimitReader(f, info.Size()), info.Name()) != nil {
		panic(http.ErrAbortHandler) // The client must not mistake a partial download for a whole one.
	}
}

// SetAttachmentHeaders makes a browser save the reply as a file, and never display it.
func SetAttachmentHeaders(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func (d logDir) listLogs(r *http.Request) (any, error) {
	all, err := fs.Glob(os.DirFS(d.dir), "*/*/*.log*")
	names := []string{}
	for _, name := range all {
		parts := strings.Split(name, "/")
		if cmp.Or(r.FormValue("topoId"), parts[0]) == parts[0] && cmp.Or(r.FormValue("port"), parts[1]) == parts[1] && d.authorize(path.Dir(name)) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

func dumpsDir(r *http.Request) string {
	worker := r.PathValue("worker")
	return r.PathValue("topology") + "/" + worker[strings.LastIndex(worker, ":")+1:]
}

func (d logDir) listDumps(r *http.Request) (any, error) {
	files, err := d.list(dumpsDir(r))
	names := []string{}
	for _, f := range files {
		if kind, _, _ := strings.Cut(f.Name, "-"); kind == "recording" || kind == "heap" || kind == "jstack" {
			names = append(names, f.Name)
		}
	}
	return names, err
}
