package connector

import "time"

// Table is a folder of files that Hive, Spark or Trino read as one table.
// The sink leaves the statement that declares it there, in _create_table.sql.
type Table struct {
	// Dir is the table's folder, as an absolute path.
	Dir string `yaml:"dir"`
	// Format is "json", which is the default and has a row on each line, or "parquet".
	Format string `yaml:"format"`
	// Columns are filled from the fields of the same names. Each is a name and a type, such as "visits bigint".
	// The types are string, binary, boolean, int, bigint, double, decimal(PRECISION,SCALE), date and timestamp.
	Columns []string `yaml:"columns"`
	// Times says how the timestamp and date columns read texts and numbers.
	Times `yaml:",inline"`
	// ParquetTimestamps is "int96", which Hive 2 and 3 need, or "millis" or "micros", which are 64-bit integers.
	// The default is int96, but millis in a table that has been begun with those.
	ParquetTimestamps string `yaml:"parquet_timestamps"`
	// Partition is "hour", for folders such as dt=2026-01-31/hr=12, or "day", which is the default, or "none".
	// A row goes by its tuple's event time, or without one by the present.
	Partition string `yaml:"partition"`
	// Zone is that of the partitions, such as Asia/Shanghai. The default is UTC.
	Zone string `yaml:"zone"`
	// RollAfter and RollBytes end a file, as does a checkpoint. Its tuples wait in memory, and are
	// acked only then. The defaults are 10 seconds and 64 MiB.
	RollAfter time.Duration `yaml:"roll_after"`
	RollBytes int           `yaml:"roll_bytes"`
}
