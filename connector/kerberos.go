package connector

// Kerberos logs in with one of a keytab, a password and a ticket cache.
// Its files are on the worker's host or among the topology's resources, and are read for each new ticket.
type Kerberos struct {
	// Principal is such as gale@EXAMPLE.COM or gale/_HOST, where _HOST stands for the worker's host.
	// Without a realm it is in the default one. A ticket cache needs none.
	Principal string `yaml:"principal"`
	Keytab    string `yaml:"keytab"`
	Password  Secret `yaml:"password"`
	// TicketCache is a file that something else keeps fresh, such as k5start.
	TicketCache string `yaml:"ticket_cache"`
	// Config is a krb5.conf. The default is the worker's KRB5_CONFIG, or else /etc/krb5.conf.
	Config string `yaml:"config"`
	// Service is the first part of the servers' principals, by default kafka for Kafka and HTTP for HDFS.
	// The second is the host in a server's address, unless this gives both, as in HTTP/balancer.example.com.
	Service string `yaml:"service"`
}
