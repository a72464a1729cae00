// Package maven fetches artifacts, with their dependencies, from the user's Maven repository. [Open] finds the
// repository in Maven's settings, and [Repository.Resolve] follows the POMs.
package maven

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // It is the one checksum that every repository has.
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
)

const (
	maxPOMBytes = 8 << 20
	maxJarBytes = 1 << 30
	// fileTimeout is enough for the largest jar on a slow line.
	fileTimeout = 20 * time.Minute
	attempts    = 3
)

// ErrNotFound says that the repository lacks a file.
var ErrNotFound = errors.New("not in the repository")

// Artifact names a jar.
type Artifact struct {
	Group, Name, Version, Classifier string
}

// check refuses coordinates that are not plain names, so that a POM cannot lead a download out of its directory.
func (a Artifact) check() error {
	const part = `\w[\w.+-]*`
	if ok, _ := regexp.MatchString(`^`+part+`:`+part+`:`+part+`:(`+part+`)?$`, a.String()+":"+a.Classifier); !ok {
		return fmt.Errorf("%.200q is no artifact with a fixed version", a)
	}
	return nil
}

func (a Artifact) String() string { return a.Group + ":" + a.Name + ":" + a.Version }

// File returns the name of its jar.
func (a Artifact) File() string {
	return strings.TrimSuffix(a.Name+"-"+a.Version+"-"+a.Classifier, "-") + ".jar"
}

func (a Artifact) dir() string { return strings.ReplaceAll(a.Group, ".", "/") + "/" + a.Name }

func (a Artifact) path(file string) string { return a.dir() + "/" + a.Version + "/" + file }

// Repository is a tree of artifacts, over HTTP or in a directory.
type Repository struct {
	// URL may hold a user and a password.
	URL *url.URL
	// Proxy is the HTTP proxy. If it is nil, the environment's is used.
	Proxy *url.URL
	// Fallbacks are asked in their order for a file that this repository does not serve.
	Fallbacks []*Repository

	isLocal, keeps bool
	client         *http.Client
	poms           map[Artifact]*pom
}

func (r *Repository) open(ctx context.Context, path string) (io.ReadCloser, error) {
	address := r.URL.JoinPath(path)
	if address.Scheme == "file" {
		file, err := os.Open(address.Path)
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%s: %w", address, ErrNotFound)
		}
		return file, err
	}
	if r.client == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.ResponseHeaderTimeout = 2 * time.Minute
		if r.Proxy != nil {
			transport.Proxy = http.ProxyURL(r.Proxy)
		}
		r.client = &http.Client{Transport: transport, Timeout: fileTimeout}
	}
	for attempt := 1; ; attempt++ {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
		if err != nil {
			return nil, err
		}
		response, err := r.client.Do(request)
		if err == nil && response.StatusCode == http.StatusOK {
			return response.Body, nil
		}
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusNotFound {
				return nil, fmt.Errorf("%s: %w", address.Redacted(), ErrNotFound)
			}
			if err = fmt.Errorf("%s: %s", address.Redacted(), response.Status); response.StatusCode < http.StatusTooManyRequests {
				return nil, err
			}
		}
		if attempt == attempts {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Duration(attempt) * time.Second):
		}
	}
}

func (r *Repository) copy(ctx context.Context, path string, limit int64, w io.Writer) error {
	body, err := r.open(ctx, path)
	if err != nil {
		return err
	}
	defer body.Close()
	n, err := io.Copy(w, io.LimitReader(body, limit+1))
	if n > limit {
		return fmt.Errorf("%s is larger than %d bytes", path, limit)
	}
	return err
}

// fetch writes a file to w, and fails if the file does not match the repository's SHA-1 for it.
func (r *Repository) fetch(ctx context.Context, path string, limit int64, w io.Writer) error {
	hash := sha1.New() //nolint:gosec // See the import.
	var stated bytes.Buffer
	if err := r.copy(ctx, path, limit, io.MultiWriter(w, hash)); err != nil {
		return err
	}
	if err := r.copy(ctx, path+".sha1", 1<<10, &stated); errors.Is(err, ErrNotFound) && r.URL.Scheme == "file" {
		return nil // mvn install writes no sums.
	} else if err != nil {
		return fmt.Errorf("cannot check %s: %w", path, err)
	}
	// Some checksum files also name the file, before or after the sum.
	if sum := hex.EncodeToString(hash.Sum(nil)); !strings.Contains(strings.ToLower(stated.String()), sum) {
		return fmt.Errorf("%s has the SHA-1 %s, but the repository states %.60q: it is damaged there or on its way", path, sum, cmp.Or(stated.String(), "none"))
	}
	return nil
}

func (r *Repository) sources() []*Repository { return append([]*Repository{r}, r.Fallbacks...) }

// buffer takes a file's content, and can start again after a repository has failed halfway.
type buffer interface {
	io.Writer
	reset() error
	content() io.Reader
}

type memoryBuffer struct{ bytes.Buffer }

func (b *memoryBuffer) reset() error {
	b.Reset()
	return nil
}

func (b *memoryBuffer) content() io.Reader { return bytes.NewReader(b.Bytes()) }

type fileBuffer struct{ *os.File }

func (b fileBuffer) reset() error {
	_, err := b.Seek(0, io.SeekStart)
	return errors.Join(err, b.Truncate(0))
}

func (b fileBuffer) content() io.Reader { return io.NewSectionReader(b, 0, maxJarBytes) }

// fetchFirst gets one of an artifact's files from the first repository that serves it.
func (r *Repository) fetchFirst(ctx context.Context, a Artifact, file string, limit int64, to buffer) error {
	var errs []error
	for _, source := range r.sources() {
		err := source.fetch(ctx, a.path(source.snapshotFile(ctx, a, file)), limit, to)
		if err == nil && source != r {
			return r.keep(a, file, to.content())
		} else if err == nil {
			return nil
		}
		errs = append(errs, err)
		if err := to.reset(); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

// Download writes an artifact's jar to a file. After an error, the file may be incomplete.
func (r *Repository) Download(ctx context.Context, a Artifact, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(r.fetchFirst(ctx, a, a.File(), maxJarBytes, fileBuffer{file}), file.Close())
}
