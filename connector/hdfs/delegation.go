package hdfs

import (
	"errors"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/gale/gale/connector/internal/web"
)

// delegationTokenTTL is how long one token is used. By default it holds for a day.
const delegationTokenTTL = time.Hour

// delegation keeps the token of a redirect for later files. Without it, the name node
// would make a token for each file, write that to its log, and hold it in memory for a day.
type delegation struct {
	mu    sync.Mutex
	value string
	setAt time.Time
}

// token returns "" if a new one is needed.
func (d *delegation) token() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.setAt) > delegationTokenTTL {
		return ""
	}
	return d.value
}

func (d *delegation) set(token string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.value, d.setAt = token, time.Now()
}

// tokenOf returns "" for the redirect of a gateway, which keeps its tokens to itself.
func tokenOf(redirect web.Reply) string {
	to, err := url.Parse(redirect.Header.Get("Location"))
	if err != nil {
		return ""
	}
	return to.Query().Get("delegation")
}

var tokenParameter = regexp.MustCompile(`delegation=[\w%-]+`)

// hideToken is for a page of errors that repeats the URL of its request.
func hideToken(err error) error {
	if !tokenParameter.MatchString(err.Error()) {
		return err
	}
	return errors.New(tokenParameter.ReplaceAllString(err.Error(), "delegation=*****"))
}
