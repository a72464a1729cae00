package supervisor

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/authtest"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/auth/token"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/supervisor/internal/service"
)

func TestEveryMethodIsGuarded(t *testing.T) {
	h := newHost(t, conf.Merge(authtest.Secured(t), conf.Config{
		"nimbus.thrift.transport": "a.SimpleTransportPlugin", "supervisor.authorizer": "a.SupervisorSimpleACLAuthorizer",
	}))
	work := h.offer("t", "", emptyJar)
	work.Owner = "alice"
	h.assign(work)
	h.numbers("t", "pid", 1)

	address := fmt.Sprint("127.0.0.1:", h.self().ServerPort)
	as := func(user string) *thrift.Client {
		return thriftauth.NewDialer(conf.Merge(h.cfg, authtest.Login(t, user)), conf.SupervisorTransport).Dial(address)
	}
	workerOf := func(id, owner string) *thrift.Client {
		credentials, err := h.state.Credentials.RenewTokens(t.Context(), id, owner, nil, time.Now(), time.Hour)
		h.check(err)
		return token.DialOptions{Login: true}.Dial(address, token.Supervisor, func() map[string]string { return credentials })
	}
	const ofWorkers = "getLocalAssignmentForStorm sendSupervisorWorkerHeartbeat"
	for who, c := range map[string]struct {
		client *thrift.Client
		may    string
	}{
		"another user": {as("bob"), ""}, "a supervisor": {as("host"), ""}, "another's worker": {workerOf("other", "admin"), ""},
		"Nimbus": {as("peer"), "sendSupervisorAssignments"}, "the owner": {as("alice"), ofWorkers}, "its worker": {workerOf("t", "alice"), ofWorkers},
	} {
		var admitted []string
		for _, m := range new(service.Storm).Server().Methods() {
			args := authtest.ArgsFor(m, "t", "t")
			if _, listed := auth.RequestOf(m.Name, args); !listed {
				t.Errorf("%s has no rule", m.Name)
			}
			if err := c.client.Invoke(t.Context(), m, args, reflect.New(m.Result).Interface()); !authtest.IsRefusal(err) {
				admitted = append(admitted, m.Name)
			}
		}
		c.client.Close()
		slices.Sort(admitted)
		if strings.Join(admitted, " ") != c.may {
			t.Errorf("%s may call %v", who, admitted)
		}
	}
}
