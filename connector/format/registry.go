package format

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/topology"
)

var registryBackoff = backoff.Exponential{Min: 100 * time.Millisecond, Max: 5 * time.Second}

const (
	requestTimeout = 15 * time.Second
)

// A registry is a client of equivalent servers that have the API of Confluent's Schema Registry.
type registry struct {
	task       *topology.Task
	schemaType sr.SchemaType
	transport  *http.Transport
	// There is a client for each URL, since package sr would stay with a server that answers with errors.
	clients     []*sr.Client
	serverIndex int
}

func isHTTPS(url string) bool { return strings.HasPrefix(strings.ToLower(url), "https://") }

// newRegistry returns nil if the format has no registry.
func newRegistry(task *topology.Task, f connector.Format) (*registry, error) {
	settings := f.Registry
	if settings == nil {
		return nil, nil
	}
	config, err := settings.TLS.Config(task)
	if err != nil {
		return nil, fmt.Errorf("registry: %w", err)
	}
	r := &registry{
		task:       task,
		schemaType: map[string]sr.SchemaType{typeJSON: sr.TypeJSON, typeAvro: sr.TypeAvro, typeProtobuf: sr.TypeProtobuf}[f.Type],
		transport:  &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute},
	}
	web := &http.Client{
		Transport: boundedTransport{r.transport}, Timeout: requestTimeout,
		// A redirect could take the password elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	logIn := func(request *http.Request) error {
		password, err := settings.Password.Reveal(task)
		if settings.User != "" {
			request.SetBasicAuth(settings.User, password)
		}
		return err
	}
	for _, url := range settings.URLs {
		scheme, rest, _ := strings.Cut(url, ":")
		client, err := sr.NewClient(sr.URLs(strings.ToLower(scheme)+":"+rest), sr.HTTPClient(web), sr.UserAgent("gale"), sr.PreReq(logIn))
		if err != nil {
			return nil, fmt.Errorf("registry: %w", err)
		}
		r.clients = append(r.clients, client)
	}
	return r, nil
}

type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxSchemaBytes)
	}
	return response, err
}

func (r *registry) close() {
	if r != nil {
		r.transport.CloseIdleConnections()
	}
}

// retry calls try with one server after another, until it succeeds or the task's context ends.
func (r *registry) retry(what string, try func(context.Context, *sr.Client) error) error {
	ctx := r.task.Context()
	for retry := 0; ; retry++ {
		err := try(ctx, r.clients[r.serverIndex])
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			r.task.ReportError(fmt.Errorf("waiting for the schema registry to %s: %w", what, explain(err)))
		}
		r.serverIndex = (r.serverIndex + 1) % len(r.clients)
		if !registryBackoff.Wait(ctx, retry) {
			return ctx.Err()
		}
	}
}

func explain(err error) error {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return err
	}
	var advice string
	switch status := answer.StatusCode; {
	case isAbsent(err):
		advice = "; register a schema under the subject, or set schema"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		advice = "; check user and password, and what that user may do"
	case status == http.StatusConflict:
		advice = "; make the schema compatible with the subject's versions, or set another subject"
	case status == http.StatusNotFound || status < http.StatusBadRequest:
		advice = "; check that urls name the registry's API"
	}
	return fmt.Errorf("%s %s answers %d: %.300s%s", answer.Method, answer.URL, answer.StatusCode, strings.Join(strings.Fields(answer.Error()), " "), advice)
}

// isAbsent reports whether the registry itself says that it lacks a subject, a version or a schema. A 404 from a proxy
// or for a wrong path does not count.
func isAbsent(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && answer.StatusCode == http.StatusNotFound && answer.ErrorCode >= sr.ErrSubjectNotFound.Code && answer.ErrorCode <= sr.ErrSchemaNotFound.Code
}

// An unusableError means that the registry has answered, but has no usable schema. Retrying would not help.
type unusableError struct{ error }

func isUnusable(err error) bool {
	_, ok := errors.AsType[unusableError](err)
	return ok
}

var errNoRegistry = errors.New("the answer is not that of a registry; check that urls name the registry's API")

// byID fetches a schema, and retries until the registry answers. Its error is an unusableError, or the error of the
// task's context.
func (r *registry) byID(id int) (found *schema, err error) {
	stopped := r.retry(fmt.Sprintf("give the schema %d", id), func(ctx context.Context, client *sr.Client) error {
		found, err = r.fetchByID(ctx, client, id)
		if !isUnusable(err) {
			return err
		}
		// A server that lags behind the others does not know a new schema yet.
		for _, other := range r.clients {
			if other == client {
				continue
			}
			if s, otherErr := r.fetchByID(ctx, other, id); otherErr == nil {
				found, err = s, nil
				break
			}
		}
		return ctx.Err()
	})
	if stopped != nil {
		return nil, stopped
	}
	return found, err
}

func (r *registry) fetchByID(ctx context.Context, client *sr.Client, id int) (*schema, error) {
	found, err := client.SchemaByID(ctx, id)
	if isAbsent(err) {
		return nil, unusableError{errors.New("the registry does not know it")}
	} else if err != nil {
		return nil, err
	}
	return r.fetchReferences(ctx, client, "", found, map[sr.SchemaReference]*schema{})
}

// latest returns the newest version of a subject.
func (r *registry) latest(ctx context.Context, client *sr.Client, subject string) (id int, _ *schema, _ error) {
	found, err := client.SchemaByVersion(ctx, subject, -1)
	if err != nil {
		return 0, nil, err
	}
	s, err := r.fetchReferences(ctx, client, "", found.Schema, map[sr.SchemaReference]*schema{})
	return found.ID, s, err
}

// fetchReferences returns a schema with all the schemas that it refers to.
func (r *registry) fetchReferences(ctx context.Context, client *sr.Client, name string, found sr.Schema, seen map[sr.SchemaReference]*schema) (*schema, error) {
	s := &schema{name: name, text: found.Schema}
	switch {
	case s.text == "":
		return nil, errNoRegistry
	case found.Type != r.schemaType:
		return nil, unusableError{fmt.Errorf("it is of the type %v, but the format's is %v", found.Type, r.schemaType)}
	case found.Type == sr.TypeJSON:
		return s, nil // A JSON Schema is not used, so its references are not needed.
	}
	for _, ref := range found.References {
		if _, ok := seen[ref]; !ok {
			seen[ref] = nil
			if len(seen) > maxImports {
				return nil, unusableError{fmt.Errorf("it refers to more than %d others", maxImports)}
			}
			// Old records still need the versions that have been soft-deleted since.
			imported, err := client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), ref.Subject, ref.Version)
			if isAbsent(err) {
				return nil, unusableError{fmt.Errorf("it refers to version %d of the subject %q, which the registry lacks", ref.Version, ref.Subject)}
			} else if err != nil {
				return nil, err
			}
			seen[ref], err = r.fetchReferences(ctx, client, ref.Name, imported.Schema, seen)
			if err != nil {
				return nil, err
			}
		}
		if seen[ref] == nil {
			return nil, unusableError{fmt.Errorf("its reference %q refers to itself", ref.Name)}
		}
		s.imports = append(s.imports, seen[ref])
	}
	return s, nil
}

// register returns the id of s, and registers it if needed. Like Confluent's serializers, it registers each import
// under a subject of the import's name.
func (r *registry) register(ctx context.Context, client *sr.Client, subject string, s *schema) (id int, err error) {
	versions := map[*schema]int{}
	for _, each := range s.inOrder() {
		request := sr.Schema{Schema: each.text, Type: r.schemaType}
		for _, imported := range each.imports {
			request.References = append(request.References, sr.SchemaReference{Name: imported.name, Subject: imported.name, Version: versions[imported]})
		}
		under := each.name
		if each == s {
			under = subject
		}
		// The lookup comes first, so that a user with read-only access can use an existing schema.
		found, err := client.LookupSchema(ctx, under, request)
		if isAbsent(err) {
			found.ID, err = client.RegisterSchema(ctx, under, request, -1, -1)
			if err == nil && each != s {
				found, err = client.LookupSchema(ctx, under, request)
			}
		}
		if err != nil {
			return 0, err
		} else if found.ID == 0 {
			return 0, errNoRegistry
		}
		id, versions[each] = found.ID, found.Version
	}
	return id, nil
}
