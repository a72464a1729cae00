package conf

import (
	"math"
)

// Keys that protect HTTP. A port of HTTPS takes the plain one's place; below 1, there is none.
var (
	// uiFilter is how people log in to the UI: basic, or Hadoop's AuthenticationFilter for Kerberos.
	uiFilter = classKey("ui.filter")
	// uiFilterParams holds, for Kerberos, "type", "kerberos.principal" and "kerberos.keytab".
	uiFilterParams = optionalKey("ui.filter.params", mapOf(anything))
	// uiHTTPSPort is the UI's port of HTTPS.
	uiHTTPSPort = optionalKey("ui.https.port", portOrNone)
	// uiNeedsCertificate refuses a connection without a client's certificate. With no filter, that is the login.
	uiNeedsCertificate = optionalKey("ui.https.need.client.auth", boolean)
	// uiWantsCertificate only asks for one.
	uiWantsCertificate = optionalKey("ui.https.want.client.auth", boolean)
	// logviewerFilter is the same for the log viewer. Unset, it is the UI's.
	logviewerFilter = classKey("logviewer.filter")
	// logviewerFilterParams is as for the UI.
	logviewerFilterParams = optionalKey("logviewer.filter.params", mapOf(anything))
	// logviewerHTTPSPort is as for the UI.
	logviewerHTTPSPort = optionalKey("logviewer.https.port", portOrNone)
	// logviewerNeedsCertificate is as for the UI.
	logviewerNeedsCertificate = optionalKey("logviewer.https.need.client.auth", boolean)
	// logviewerWantsCertificate is as for the UI.
	logviewerWantsCertificate = optionalKey("logviewer.https.want.client.auth", boolean)
	// drpcFilter is the same for DRPC over HTTP.
	drpcFilter = classKey("drpc.http.filter")
	// drpcFilterParams is as for the UI.
	drpcFilterParams = optionalKey("drpc.http.filter.params", mapOf(anything))
	// drpcHTTPSPort is as for the UI.
	drpcHTTPSPort = optionalKey("drpc.https.port", portOrNone)
	// drpcNeedsCertificate is as for the UI.
	drpcNeedsCertificate = optionalKey("drpc.https.need.client.auth", boolean)
	// drpcWantsCertificate is as for the UI.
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

// HTTPSettingsOf returns the settings of a daemon, which is ui, logviewer or drpc.
func HTTPSettingsOf(c Config, daemon string) HTTPSettings {
	plain, secure, filter, params, needs, wants := UIPort, uiHTTPSPort, uiFilter, uiFilterParams, uiNeedsCertificate, uiWantsCertificate
	switch daemon {
	case "logviewer":
		plain, secure, needs, wants = LogviewerPort, logviewerHTTPSPort, logviewerNeedsCertificate, logviewerWantsCertificate
		if logviewerFilter.Get(c) != "" || uiFilter.Get(c) == "" {
			filter, params = logviewerFilter, logviewerFilterParams
		}
	case "drpc":
		plain, secure, filter, params, needs, wants = DRPCHTTPPort, drpcHTTPSPort, drpcFilter, drpcFilterParams, drpcNeedsCertificate, drpcWantsCertificate
	}
	s := HTTPSettings{
		Port: plain.Get(c), PortKey: plain.Name, FilterKey: filter.Name, Filter: filter.Get(c), FilterParams: params.Get(c),
		NeedsCertificate: needs.Get(c), WantsCertificate: wants.Get(c),
	}
	if port := secure.Get(c); port > 0 {
		s.HTTPS, s.Port, s.PortKey = true, port, secure.Name
	}
	return s
}
