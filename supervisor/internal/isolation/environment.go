package isolation

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
)

// hostVariables say where the host keeps things and how it writes text and time, and hold no secret.
// The variables for proxies, pip and JVM options are left out, since they often hold a password.
var hostVariables = []string{
	"PATH", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "JAVA_HOME", "STORM_HOME", "STORM_CONF_DIR",
	"HADOOP_HOME", "HADOOP_CONF_DIR", "HBASE_CONF_DIR", "KRB5_CONFIG", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

// InheritedEnvironment returns those of the supervisor's variables that its workers get. A worker that
// runs as the supervisor's own account gets all of them, since it could read them in /proc anyway.
func (p *Policy) InheritedEnvironment() []string {
	if !conf.RunWorkerAsUser.Get(p.cfg) {
		return os.Environ()
	}
	allowed := slices.Concat(hostVariables, conf.WorkerEnvAllowlist.Get(p.cfg))
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(allowed, func(pattern string) bool {
			matches, _ := path.Match(pattern, name) // The key's check has refused a malformed pattern.
			return matches
		})
	})
}
