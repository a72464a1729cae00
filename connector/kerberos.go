package connector

// Kerberos has the settings for Kerberos authentication. Set exactly one of Keytab, Password and TicketCache. The files
// are on the worker's host or among the topology's resources. They are read again for each new ticket.
type Kerberos struct {
	// Principal is the client's name, such as gale@EXAMPLE.COM or gale/_HOST, where _HOST stands for the worker's host
	// name. A name without a realm is in the default realm. Principal is optional with a TicketCache.
	Principal string `yaml:"principal"`
	// Keytab names a file with the principal's keys. Password can be set instead.
	Keytab   string `yaml:"keytab"`
	Password Secret `yaml:"password"`
	// TicketCache names a credential cache file that another program, such as k5start, keeps up to date.
	TicketCache string `yaml:"ticket_cache"`
	// Config names a krb5.conf file. The default is the worker's KRB5_CONFIG, or else /etc/krb5.conf.
	Config string `yaml:"config"`
	// Service is the first component of the servers' principals. The default is kafka for Kafka and HTTP for HDFS. The
	// second component is the host in each server's address, unless Service has both, as in HTTP/balancer.example.com.
	Service string `yaml:"service"`
}
