package connector

// Format says how the key or the value of a record is encoded, so that no bolt has to parse it.
type Format struct {
	// Type is json, avro or protobuf.
	Type string `yaml:"type"`
	// Fields are the parts of the payload that become fields of the tuple, or on a sink those that it is made of.
	// Each is a name, then perhaps a type, and on a spout perhaps a path: "id", "amount decimal", "city $.address.city".
	Fields []string `yaml:"fields"`
	// Schema names a file with the schema, .avsc or .proto, on the worker's host or among the topology's resources.
	// With a Registry, a sink registers it, and a spout reads each record into its shape.
	Schema string `yaml:"schema"`
	// Message is the name of the message in a schema of Protobuf. The default is the first,
	// or on a spout with only a Registry the one that each record names.
	Message string `yaml:"message"`
	// Registry, if set, has the schemas, and each payload begins with the id of its own.
	Registry *SchemaRegistry `yaml:"registry"`
	// Subject is where a sink finds or registers its schema. The default is TOPIC-value or TOPIC-key.
	Subject string `yaml:"subject"`
	// Times is for the fields that are timestamps.
	Times `yaml:",inline"`
}

// SchemaRegistry says how to reach a server with the API of Confluent's Schema Registry.
type SchemaRegistry struct {
	// URLs are servers that stand for each other, such as https://registry1:8081.
	URLs []string `yaml:"urls"`
	// User and Password are for basic authentication.
	User     string `yaml:"user"`
	Password Secret `yaml:"password"`
	TLS      *TLS   `yaml:"tls"`
}
