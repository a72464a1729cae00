// Package hdfs writes a table of JSON-lines or Parquet files, in Hive's partition folders, to Hadoop's file system.
// It speaks WebHDFS, which name nodes serve by default, and HttpFS and Knox as well.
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

// Sink is the settings of [AddSink].
type Sink struct {
	// URLs are those of the name nodes' web servers, such as http://namenode1:9870, or of gateways, up to /webhdfs.
	URLs []string `yaml:"urls"`
	// User owns the files. Password is for a gateway.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// Kerberos, in place of those, logs in by SPNEGO. Its principal then owns the files.
	Kerberos        *connector.Kerberos `yaml:"kerberos"`
	TLS             *connector.TLS      `yaml:"tls"`
	connector.Table `yaml:",inline"`
}

// AddSink adds a bolt that writes each tuple as a row. A file appears only once it is complete,
// and in an exactly-once topology only with its checkpoint.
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

type webHDFS struct {
	*web.Client
	task       *topology.Task
	settings   Sink
	delegation delegation
}

// Location leaves the cluster to Hive's fs.defaultFS.
func (*webHDFS) Location(dir string) string { return "hdfs://" + dir }

const contentType = "application/octet-stream"

// call looks for the name node that is active. The operation is followed by its parameters, escaped.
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

// loginAdvice begins the error of an answer that refuses a login by Kerberos, or that asks for one.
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

// escape leaves only the slashes, since servers give a meaning to others that a path may hold.
func escape(file string) string {
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(file))
}

// parseException takes only HDFS's own word for a missing file. A proxy's 404 must not pass for a rename that was done already.
func parseException(reply web.Reply) (exception string, _ error) {
	if reply.Status < http.StatusBadRequest {
		return "", nil
	}
	var answer struct {
		RemoteException struct{ Exception, Message string }
	}
	_ = json.Unmarshal(reply.Body, &answer) // Others than Hadoop answer in other forms.
	switch e := answer.RemoteException; e.Exception {
	case "":
		return "", reply.Err()
	case "FileNotFoundException":
		return e.Exception, fmt.Errorf("%w: %.300s", fs.ErrNotExist, e.Message)
	default:
		return e.Exception, fmt.Errorf("%s: %.300s", e.Exception, e.Message)
	}
}

// Write tries once more with a new delegation token, since the one that it has kept may have expired.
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

// create sends the content to the data node that the name node points to. That takes a delegation token, and no ticket.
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

// change makes a call whose answer is empty, or says whether it was done.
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
	// HttpFS knows no options, and does not say why: the source is gone, or the target is in the way.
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
