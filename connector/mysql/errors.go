package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/gale/gale/connector/sink"
)

var (
	// dataClasses are the SQLSTATE classes of invalid data and of constraint violations.
	dataClasses = []string{"22", "23"}
	dataErrors  = []uint16{
		1118, 1153, 1301, // The row or a value is too large.
		1265, 1366, // A value does not fit its column.
		1267, 1270, 1271, 1300, 3854, 3988, // A character does not fit its character set.
		1526, 1644, 3819, // The row fits no partition, or a trigger or a check refuses it.
	}

	// outageClasses are the SQLSTATE classes for the connection, the transaction's state, the account, the database,
	// deadlocks, and interrupted statements. Class 42 is not among them, because a trigger can raise it for one row.
	outageClasses = []string{"08", "25", "28", "3D", "40", "70"}
	outageErrors  = []uint16{
		1044, 1142, 1143, 1203, 1226, 1227, 1370, // The account lacks a privilege, or has reached a limit.
		1049, 1054, 1146, // The database, a column or the table is missing.
		3, 1021, 1026, 1030, 1114, 1197, 1598, // The disk, the table or the log is full, or cannot be written.
		1037, 1038, 1041, 1135, 1206, 1637, // The server lacks memory, threads or locks.
		1015, 1020, 1205, 1223, 1412, 1615, 3024, // Another session conflicts, or a timeout has passed.
		1036, 1290, 1836, 3032, // The server is read-only or offline.
		1180, 1181, 3100, 3101, // The commit or its replication has failed.
		1129, 1130, 1449, 1820, 1862, 3118, // The account cannot be used.
		144, 145, 1016, 1017, 1194, 1195, // The table is damaged.
		1288, 1356, 1364, 1471, 1665, 1785, // The table does not accept this kind of statement.
	}
)

func (dialect) Classify(err error) error {
	const unknownError, wrongValue = 1105, 1292
	e, ok := errors.AsType[*driver.MySQLError](err)
	switch {
	// The driver sends a large value in parts, and the server has no specific error number for a value that grows too
	// large that way.
	case errors.Is(err, driver.ErrPktTooLarge), ok && e.Number == unknownError && strings.Contains(e.Message, "mysql_send_long_data"):
		return sink.Rejected(fmt.Errorf("the row is above the server's max_allowed_packet: %w", err))
	case !ok:
		return err
	case e.Number == wrongValue && strings.HasPrefix(e.Message, "Incorrect date"):
		return sink.Rejected(fmt.Errorf("%w; the time is outside the column's range, or has another spelling, for which set time_format", err))
	case slices.Contains(dataErrors, e.Number), slices.Contains(dataClasses, string(e.SQLState[:2])):
		return sink.Rejected(err)
	case slices.Contains(outageErrors, e.Number), slices.Contains(outageClasses, string(e.SQLState[:2])):
		return err
	}
	return sink.Suspect(err)
}

func (dialect) IsDeadlock(err error) bool {
	const deadlock = 1213
	e, ok := errors.AsType[*driver.MySQLError](err)
	return ok && e.Number == deadlock
}
