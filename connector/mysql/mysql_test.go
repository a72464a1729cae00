package mysql

import (
	"io"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/gale/gale/connector/sink"
)

func TestErrorsAreOfThreeKinds(t *testing.T) {
	answer := func(number uint16, state, message string) error {
		return &driver.MySQLError{Number: number, SQLState: [5]byte([]byte(state)), Message: message}
	}
	for kind, errs := range map[string][]error{
		"rejected": {answer(3988, "HY000", ""), answer(1062, "23000", ""), answer(1153, "08S01", ""), answer(1118, "42000", ""), driver.ErrPktTooLarge,
			answer(1105, "HY000", "Parameter of prepared statement which is set through mysql_send_long_data() is longer than 'max_allowed_packet' bytes")},
		"outage": {nil, io.EOF, driver.ErrInvalidConn, answer(1213, "40001", ""), answer(1205, "HY000", ""), answer(1290, "HY000", ""), answer(1114, "HY000", ""),
			answer(1053, "08S01", ""), answer(1142, "42000", ""), answer(1146, "42S02", ""), answer(1045, "28000", ""), answer(1364, "HY000", "")},
		"suspect": {answer(1105, "HY000", "Unknown error"), answer(1242, "21000", ""), answer(1172, "42000", "")},
	} {
		for _, err := range errs {
			if got := (dialect{}).Classify(err); sink.IsRejected(got) != (kind == "rejected") || sink.IsSuspect(got) != (kind == "suspect") {
				t.Errorf("%v is not classed as %s", err, kind)
			}
		}
	}
}

func TestWhichServersTakeOffsets(t *testing.T) {
	for version, want := range map[string]bool{"5.7.44-log": false, "8.0.18": false, "8.0.19": true, "8.4.0": true, "9.6.0": true, "10.11.6-MariaDB-0": false, "": false} {
		if takesOffsets(version) != want {
			t.Errorf("%q: want %v", version, want)
		}
	}
}
