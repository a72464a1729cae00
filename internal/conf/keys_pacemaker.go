package conf

// Keys: Pacemaker.
var (
	// StateStore names Storm's class for the cluster's state. If that is Pacemaker's, stock workers send their heartbeats
	// to Storm's Pacemaker servers, and Nimbus reads them there.
	StateStore = optionalKey("storm.cluster.state.store", text)
	// PacemakerServers are the hosts of the Pacemaker servers.
	PacemakerServers = optionalKey("pacemaker.servers", listOf(text))
	// PacemakerHost is Storm 1's key for a single server, which counts if pacemaker.servers is empty. If it is unset too,
	// the server is on `localhost`.
	PacemakerHost = optionalKey("pacemaker.host", text)
	// PacemakerPort is the port of the Pacemaker servers. If it is unset, it is 6699.
	PacemakerPort = optionalKey("pacemaker.port", atLeast(1))
	// PacemakerAuthMethod is `DIGEST` if Nimbus logs in to Pacemaker with the JAAS section `PacemakerDigest`, `KERBEROS`
	// if it does with `PacemakerClient`, or else `NONE`.
	PacemakerAuthMethod = optionalKey("pacemaker.auth.method", text)
)
