// Package hdfs has a sink that writes a table of JSON-lines or Parquet files to HDFS, partitioned as Hive expects.
// Start with [AddSink].
//
// It uses the WebHDFS protocol, which name nodes serve by default, as do HttpFS and Knox. docs/connectors/files.md is
// the guide.
package hdfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/filesink"
	"github.com/gale/gale/connector/internal/kerberos"
	"github.com/gale/gale/connector/internal/web"
	"github.com/gale/gale/topology"
)

// Sink has the settings of [AddSink].
type Sink struct {
	// URLs lists the web addresses of all name nodes, such as http://namenode1:9870, and the sink finds the active one.
	// For a gateway, give its URL up to but not including /webhdfs.
	URLs []string `yaml:"urls"`
	// User is the owner of the files. Password is needed only for a gateway.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// Kerberos authenticates by SPNEGO, in place of User and Password. Its principal then owns the files.
	Kerberos        *connector.Kerberos `yaml:"kerberos"`
	TLS             *connector.TLS      `yaml:"tls"`
	connector.Table `yaml:",inline"`
}

// AddSink adds a bolt that writes each tuple as a row. A file appears in the table only when it is complete. In an
// exactly-once topology, it appears when its checkpoint is complete.
func AddSink(t *topology.Topology, id string, s Sink) *topology.BoltSpec {
	return filesink.Add(t, id, s.Table, s.validate(), func(task *topology.Task) (filesink.FileSystem, error) {
		login := s.User
		if s.Password == "" {
			login = ""
		}
		client, err := web.NewClient(task, s.URLs, login, s.Password, s.TLS)
		if s.Kerberos != nil {
			client.UseKerberos(kerberos.NewLogin(task, *s.Kerberos, "HTTP"))
		}
		return &webHDFS{Client: client, task: task, settings: s}, err
	})
}

func (s Sink) validate() error {
	switch {
	case strings.Contains(s.Dir, ":"):
		return fmt.Errorf("dir is a path in HDFS, which has no colon, unlike %q", s.Dir)
	case s.Kerberos != nil && (s.User != "" || s.Password != ""):
		return errors.New("with kerberos, its principal owns the files; remove user and password")
	}
	return cmp.Or(web.CheckURLs(s.URLs), connector.Required("user", s.User != "" || s.Kerberos != nil), kerberos.Validate(s.Kerberos))
}

// webHDFS implements filesink.FileSystem.
type webHDFS struct {
	*web.Client
	task       *topology.Task
	settings   Sink
	delegation delegation
}

// Location returns a URI without a host, so that Hive uses its fs.defaultFS.
func (*webHDFS) Location(dir string) string { return "hdfs://" + dir }

const contentType = "application/octet-stream"

// call sends a request to each name node in turn, until it finds the active one. operation may be followed by escaped
// parameters.
func (s *webHDFS) call(method, file, operation string) (reply web.Reply, err error) {
	target := "/webhdfs/v1" + escape(file) + "?op=" + operation
	if s.settings.Password == "" && s.settings.Kerberos == nil {
		target += "&user.name=" + url.QueryEscape(s.settings.User)
	}
	for range s.settings.URLs {
		reply, err = s.Call(s.task.Context(), method, target, contentType, nil)
		if err != nil {
			continue
		}
		var exception string
		exception, err = parseException(reply)
		if exception != "StandbyException" {
			break
		}
		s.NextServer()
	}
	if err != nil {
		err = fmt.Errorf("%s: %s%w", file, s.loginAdvice(reply), err)
	}
	return reply, err
}

// loginAdvice returns a prefix for the error of a response that refuses a Kerberos login or asks for one. Otherwise it
// returns "".
func (s *webHDFS) loginAdvice(reply web.Reply) string {
	exception, _ := parseException(reply)
	refused := exception == "" && (reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden)
	switch {
	case refused && s.settings.Kerberos != nil:
		return "the Kerberos ticket is refused; check kerberos.service, the clocks, and that the server's keytab is up to date: "
	case refused && strings.HasPrefix(reply.Header.Get("WWW-Authenticate"), "Negotiate"):
		return "the server asks for Kerberos; set kerberos in place of user: "
	}
	return ""
}

// escape escapes everything but the slashes, because servers give a special meaning to other characters that a path may
// contain.
func escape(file string) string {
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(file))
}

// parseException returns the name of the Java exception in a response, and the response's error. Only HDFS's own
// FileNotFoundException becomes fs.ErrNotExist: a proxy's 404 must not be taken for a rename that was already done.
func parseException(reply web.Reply) (exception string, _ error) {
	if reply.Status < http.StatusBadRequest {
		return "", nil
	}
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.Unmarshal(reply.Body, &answer) // A proxy's response may not be JSON.
	switch e := answer.RemoteException; e.Exception {
	case "":
		return "", reply.Err()
	case "FileNotFoundException":
		return e.Exception, fmt.Errorf("%w: %.300s", fs.ErrNotExist, e.Message)
	default:
		return e.Exception, fmt.Errorf("%s: %.300s", e.Exception, e.Message)
	}
}

// Write creates a file. If that fails with the cached delegation token, it retries with a new one, because the token
// may have expired.
func (s *webHDFS) Write(file string, content []byte) error {
	if token := s.delegation.token(); token != "" {
		err := s.create(file, content, token)
		if err == nil {
			return nil
		}
		s.delegation.set("")
	}
	return s.create(file, content, "")
}

// create sends the content to the data node that the name node redirects to. The data node needs a delegation token
// instead of a Kerberos ticket.
func (s *webHDFS) create(file string, content []byte, token string) error {
	operation := "CREATE&overwrite=true&createflag=create,overwrite,sync_block"
	if token != "" {
		operation += "&delegation=" + url.QueryEscape(token)
	}
	reply, err := s.call(http.MethodPut, file, operation)
	if err != nil {
		return err
	}
	carried := tokenOf(reply)
	reply, err = s.Follow(s.task.Context(), reply, http.MethodPut, contentType, content)
	if err == nil && reply.Status != http.StatusCreated {
		_, err = parseException(reply)
		err = cmp.Or(err, reply.Err())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, hideToken(err))
	}
	if token == "" && s.settings.Kerberos != nil {
		s.delegation.set(carried)
	}
	return nil
}

// change makes a call whose response is either empty or a boolean that says whether it was done.
func (s *webHDFS) change(method, file, operation string) (done bool, _ error) {
	reply, err := s.call(method, file, operation)
	if err != nil {
		return false, err
	}
	answer := struct{ Boolean bool }{true}
	if reply.Status != http.StatusOK || len(reply.Body) > 0 && json.Unmarshal(reply.Body, &answer) != nil {
		return false, fmt.Errorf("%s: %w", file, reply.Err())
	}
	return answer.Boolean, nil
}

func (s *webHDFS) Rename(from, to string) error {
	if _, err := s.change(http.MethodPut, path.Dir(to), "MKDIRS"); err != nil {
		return err
	}
	done, err := s.change(http.MethodPut, from, "RENAME&renameoptions=OVERWRITE&destination="+url.QueryEscape(to))
	if done || err != nil {
		return err
	}
	// HttpFS ignores the option to overwrite, and gives no reason for a failure. Either the source is missing, or the
	// target exists.
	if _, err := s.call(http.MethodGet, from, "GETFILESTATUS"); err != nil {
		return err
	}
	if _, err := s.change(http.MethodDelete, to, "DELETE"); err != nil {
		return err
	}
	done, err = s.change(http.MethodPut, from, "RENAME&destination="+url.QueryEscape(to))
	if !done {
		return cmp.Or(err, fmt.Errorf("HDFS does not rename %s to %s", from, to))
	}
	return nil
}

func (s *webHDFS) List(dir string) (names []string, _ error) {
	reply, err := s.call(http.MethodGet, dir, "LISTSTATUS")
	if err != nil {
		return nil, err
	}
	var answer struct {
		FileStatuses *struct{ FileStatus []struct{ PathSuffix string } }
	}
	if json.Unmarshal(reply.Body, &answer) != nil || answer.FileStatuses == nil {
		return nil, fmt.Errorf("%s: %w", dir, reply.Err())
	}
	for _, file := range answer.FileStatuses.FileStatus {
		names = append(names, file.PathSuffix)
	}
	return names, nil
}

func (s *webHDFS) Remove(file string) error {
	_, err := s.change(http.MethodDelete, file, "DELETE")
	return err
}
