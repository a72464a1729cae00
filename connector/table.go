package connector

import "time"

// Table describes a directory of files that Hive, Spark or Trino read as one table. The sink writes the statement that
// declares the table to _create_table.sql in that directory.
type Table struct {
	// Dir is the absolute path of the table's directory.
	Dir string `yaml:"dir"`
	// Format is "json", which has one row on each line, or "parquet". The default is "json".
	Format string `yaml:"format"`
	// Columns are filled from the fields of the same names. Each is a name and a type, such as "visits bigint".
	// The types are string, binary, boolean, int, bigint, double, decimal(PRECISION,SCALE), date and timestamp.
	Columns []string `yaml:"columns"`
	// Times says how to parse texts and numbers for the timestamp and date columns.
	Times `yaml:",inline"`
	// ParquetTimestamps is "int96", which Hive 2 and 3 need, or "millis" or "micros", which are 64-bit integers. The
	// default is "int96" for a new table. For an existing table that has no file _int96_timestamps, it is "millis".
	ParquetTimestamps string `yaml:"parquet_timestamps"`
	// Partition is "day" for directories such as dt=2026-01-31, "hour" for dt=2026-01-31/hr=12, or "none". The default
	// is "day". The tuple's event time chooses the partition, or the current time if the tuple has none.
	Partition string `yaml:"partition"`
	// Zone is the time zone of the partitions, such as Asia/Shanghai. The default is UTC.
	Zone string `yaml:"zone"`
	// RollAfter and RollBytes say when the buffered tuples are written out as files, one for each partition. The tuples
	// wait in memory until then, and are acked afterwards. A checkpoint can also cause a write. The defaults are 10
	// seconds and 64 MiB.
	RollAfter time.Duration `yaml:"roll_after"`
	RollBytes int           `yaml:"roll_bytes"`
}
