package connector

// Format says how the key or the value of a record is encoded. A spout uses it to decode payloads into fields, and a
// sink to encode fields into payloads.
type Format struct {
	// Type is "json", "avro" or "protobuf". Avro and Protobuf need a Schema, a Registry or both.
	Type string `yaml:"type"`
	// Fields lists the members of the payload that a spout emits, or the fields that a sink encodes. Each entry is a
	// name, an optional type, and on a spout an optional path: "id", "amount decimal", "city $.address.city".
	Fields []string `yaml:"fields"`
	// Schema names an .avsc or .proto file, on the worker's host or among the topology's resources. If Registry is also
	// set, a sink registers this schema, and a spout uses it as the reader's schema.
	Schema string `yaml:"schema"`
	// Message is the name of the Protobuf message. The default is the first message of the schema. On a spout that has
	// only a Registry, the default is the message that each record names.
	Message string `yaml:"message"`
	// Registry, if it is set, stores the schemas. Each payload then begins with the id of its schema.
	Registry *SchemaRegistry `yaml:"registry"`
	// Subject is the subject under which a sink finds or registers its schema. The default is TOPIC-value or TOPIC-key.
	Subject string `yaml:"subject"`
	// Times says how to parse texts and numbers for the fields that are timestamps.
	Times `yaml:",inline"`
}

// SchemaRegistry says how to reach a server that has the API of Confluent's Schema Registry.
type SchemaRegistry struct {
	// URLs lists equivalent servers, such as https://registry1:8081. After a failure, the next one is tried.
	URLs []string `yaml:"urls"`
	// User and Password are for HTTP basic authentication.
	User     string `yaml:"user"`
	Password Secret `yaml:"password"`
	// TLS configures the connections to URLs that begin with https.
	TLS *TLS `yaml:"tls"`
}
