package conf

import (
	"math"
)

// Keys: HTTPS and web logins. [Security](security.md) has examples. If an HTTPS port is set, the daemon does not
// open its plain HTTP port.
var (
	// uiFilter chooses how people log in to the UI: `basic` for passwords from the JAAS file, or Hadoop's
	// `AuthenticationFilter` for Kerberos.
	uiFilter = classKey("ui.filter")
	// uiFilterParams holds the settings of the UI's Kerberos login: "type: kerberos", "kerberos.principal" and
	// "kerberos.keytab".
	uiFilterParams = optionalKey("ui.filter.params", mapOf(anything))
	// uiHTTPSPort is the port on which the UI serves HTTPS. If it is unset or below 1, the UI serves plain HTTP.
	uiHTTPSPort = optionalKey("ui.https.port", portOrNone)
	// uiNeedsCertificate makes the UI refuse a connection without a client certificate. If ui.filter is unset, the
	// certificate is the login.
	uiNeedsCertificate = optionalKey("ui.https.need.client.auth", boolean)
	// uiWantsCertificate makes the UI ask for a client certificate, but accept a connection without one. If ui.filter
	// is unset, only the health probes work without one.
	uiWantsCertificate = optionalKey("ui.https.want.client.auth", boolean)
	// logviewerFilter chooses how people log in to the log viewer, with the values of ui.filter. If it is unset,
	// ui.filter and ui.filter.params apply.
	logviewerFilter = classKey("logviewer.filter")
	// logviewerFilterParams holds the settings of the log viewer's Kerberos login, in the form of ui.filter.params.
	logviewerFilterParams = optionalKey("logviewer.filter.params", mapOf(anything))
	// logviewerHTTPSPort is the port on which the log viewer serves HTTPS. If it is unset or below 1, the log viewer
	// serves plain HTTP.
	logviewerHTTPSPort = optionalKey("logviewer.https.port", portOrNone)
	// logviewerNeedsCertificate makes the log viewer refuse a connection without a client certificate.
	logviewerNeedsCertificate = optionalKey("logviewer.https.need.client.auth", boolean)
	// logviewerWantsCertificate makes the log viewer ask for a client certificate, but accept a connection without one.
	logviewerWantsCertificate = optionalKey("logviewer.https.want.client.auth", boolean)
	// drpcFilter chooses how clients log in to DRPC over HTTP, with the values of ui.filter.
	drpcFilter = classKey("drpc.http.filter")
	// drpcFilterParams holds the settings of DRPC's Kerberos login, in the form of ui.filter.params.
	drpcFilterParams = optionalKey("drpc.http.filter.params", mapOf(anything))
	// drpcHTTPSPort is the port on which a DRPC server serves HTTPS. If it is unset or below 1, drpc.http.port applies.
	drpcHTTPSPort = optionalKey("drpc.https.port", portOrNone)
	// drpcNeedsCertificate makes DRPC over HTTPS refuse a connection without a client certificate.
	drpcNeedsCertificate = optionalKey("drpc.https.need.client.auth", boolean)
	// drpcWantsCertificate makes DRPC over HTTPS ask for a client certificate, but accept a connection without one.
	drpcWantsCertificate = optionalKey("drpc.https.want.client.auth", boolean)
)

func portOrNone(v any) (int, error) { return between(math.MinInt32, math.MaxUint16)(v) }

// HTTPSettings are the port and the security settings of a daemon's HTTP server.
type HTTPSettings struct {
	// PortKey and FilterKey name the keys that Port and Filter come from, for error messages.
	Port               int
	PortKey, FilterKey string
	Filter             string
	FilterParams       map[string]any

	HTTPS, NeedsCertificate, WantsCertificate bool
}

// httpKeys are the keys of one daemon's HTTP server.
type httpKeys struct {
	port, httpsPort                    Key[int]
	filter                             Key[string]
	filterParams                       Key[map[string]any]
	needsCertificate, wantsCertificate Key[bool]
}

func httpKeysOf(c Config, daemon string) httpKeys {
	switch daemon {
	case "logviewer":
		k := httpKeys{LogviewerPort, logviewerHTTPSPort, logviewerFilter, logviewerFilterParams, logviewerNeedsCertificate, logviewerWantsCertificate}
		if logviewerFilter.Get(c) == "" && uiFilter.Get(c) != "" {
			k.filter, k.filterParams = uiFilter, uiFilterParams
		}
		return k
	case "drpc":
		return httpKeys{DRPCHTTPPort, drpcHTTPSPort, drpcFilter, drpcFilterParams, drpcNeedsCertificate, drpcWantsCertificate}
	}
	return httpKeys{UIPort, uiHTTPSPort, uiFilter, uiFilterParams, uiNeedsCertificate, uiWantsCertificate}
}

// HTTPSettingsOf returns the settings of a daemon, which is ui, logviewer or drpc.
func HTTPSettingsOf(c Config, daemon string) HTTPSettings {
	k := httpKeysOf(c, daemon)
	https := k.httpsPort.Get(c) > 0
	if https {
		k.port = k.httpsPort
	}
	return HTTPSettings{
		Port: k.port.Get(c), PortKey: k.port.Name, HTTPS: https,
		Filter: k.filter.Get(c), FilterKey: k.filter.Name, FilterParams: k.filterParams.Get(c),
		NeedsCertificate: k.needsCertificate.Get(c), WantsCertificate: k.wantsCertificate.Get(c),
	}
}
