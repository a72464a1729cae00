package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gale/gale/connector/sink"
)

// These lists hold complete SQLSTATE codes, and the two-character classes that begin them.
var (
	dataErrors = []string{
		"22", "23", "44", // A value is bad, or breaks a constraint or a view's check.
		"21000",          // Two rows have keys that only the server knows to be equal, as in citext. Bisecting separates them.
		"54000",          // The row is too large for an index or a page.
		"P0001", "P0004", // A trigger refuses the row.
	}
	outages = []string{
		"08", "57", "58", // The connection, the server or its disk has failed.
		"25", "40", "55P03", "55006", // The server is read-only, or another session conflicts.
		"28", "3D", "3F", "42501", "42P01", "42703", // The account, its privileges or the schema is wrong. The rest of class 42 can be caused by one row.
		"53", "F0", // The server lacks disk, memory or connections, or is badly configured.
	}
)

func (dialect) Classify(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	matches := func(code string) bool { return strings.HasPrefix(e.Code, code) }
	switch {
	case !ok || isFatal(e):
		return err
	// A row-level security policy fails with the code of a missing privilege, but only for one row.
	case slices.ContainsFunc(dataErrors, matches), e.Code == "42501" && e.Routine == "ExecWithCheckOptions":
		return sink.Rejected(err)
	case slices.ContainsFunc(outages, matches):
		return err
	}
	return sink.Suspect(err)
}

func (dialect) IsDeadlock(err error) bool {
	const deadlock, serializationFailure = "40P01", "40001"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == deadlock || e.Code == serializationFailure)
}

func isFatal(e *pgconn.PgError) bool {
	return e.SeverityUnlocalized == "FATAL" || e.SeverityUnlocalized == "PANIC"
}

// keepsConnection reports whether a connection stays usable after an error. It also gives up a read-only connection,
// because only a new connection can find the current primary.
func keepsConnection(_ *pgconn.PgConn, e *pgconn.PgError) bool {
	const readOnly = "25006"
	return !isFatal(e) && e.Code != readOnly
}
