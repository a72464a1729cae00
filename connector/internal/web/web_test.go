package web

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/gale/gale/connector"
)

type withoutKeytab struct{ Negotiator }

func (withoutKeytab) Negotiate(*http.Request) error { return fs.ErrNotExist }

// In a commit, the file sink treats fs.ErrNotExist as a rename that was already done.
func TestAMissingFileOfALoginIsNotOneOfTheServer(t *testing.T) {
	password := connector.Secret("file:" + filepath.Join(t.TempDir(), "absent"))
	for _, c := range []*Client{{user: "gale", password: password}, {tickets: withoutKeytab{}}} {
		c.urls = []string{"http://server.invalid"}
		_, err := c.Call(t.Context(), http.MethodPut, "/", "", nil)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the error is %v", err)
		}
	}
}
