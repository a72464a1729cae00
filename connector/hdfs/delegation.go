package hdfs

import (
	"errors"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/gale/gale/connector/internal/web"
)

// delegationTokenTTL is how long the sink uses one token. By default, HDFS accepts a token for a day.
const delegationTokenTTL = time.Hour

// delegation caches the delegation token of a redirect for later files. Otherwise the name node would create a token
// for each file, write it to its edit log, and keep it in memory for a day.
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

// tokenOf returns the delegation token in a redirect. It returns "" for a gateway, which does not reveal its tokens.
func tokenOf(redirect web.Reply) string {
	to, err := url.Parse(redirect.Header.Get("Location"))
	if err != nil {
		return ""
	}
	return to.Query().Get("delegation")
}

var tokenParameter = regexp.MustCompile(`delegation=[\w%-]+`)

// hideToken masks the token in an error, because an error page may repeat the request's URL.
func hideToken(err error) error {
	if !tokenParameter.MatchString(err.Error()) {
		return err
	}
	return errors.New(tokenParameter.ReplaceAllString(err.Error(), "delegation=*****"))
}
