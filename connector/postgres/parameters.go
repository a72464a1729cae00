package postgres

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/connector/internal/sqlstore"
	"github.com/gale/gale/topology"
)

// Parameter returns nil or a text, which the server parses as the column's type. That also works for types that gale
// does not know.
func (dialect) Parameter(_ *sqlstore.Table, c sqlstore.Column, v topology.Value, times *sqlstore.Times) (any, error) {
	switch {
	case v.IsNull():
		return nil, nil
	case c.Array && v.Kind() == topology.KindList:
		return arrayText(c, v, times)
	case c.Array:
		c = sqlstore.Column{} // The value may be an array literal.
	}
	return scalarText(c, v, times)
}

var escapeElement = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayText formats a list as an array literal. A nested list becomes another dimension, unless the elements are JSON.
func arrayText(c sqlstore.Column, list topology.Value, times *sqlstore.Times) (_ string, err error) {
	elements := make([]string, list.Len())
	for i := range elements {
		switch item := list.Index(i); {
		case item.IsNull():
			elements[i] = "NULL"
		case item.Kind() == topology.KindList && c.Type != sqlstore.JSON:
			elements[i], err = arrayText(c, item, times)
		default:
			elements[i], err = scalarText(c, item, times)
			elements[i] = `"` + escapeElement.Replace(elements[i]) + `"`
		}
		if err != nil {
			return "", err
		}
	}
	return "{" + strings.Join(elements, ",") + "}", nil
}

func scalarText(c sqlstore.Column, v topology.Value, times *sqlstore.Times) (string, error) {
	if c.Type.IsTime() {
		return timeText(c, v, times)
	}
	v, err := sqlstore.Adapt(c, v, times)
	if err != nil {
		return "", err
	}
	switch kind := v.Kind(); {
	case c.Type == sqlstore.Binary:
		raw, err := connector.Payload(v)
		return `\x` + hex.EncodeToString(raw), err
	case kind == topology.KindBool && c.Type == sqlstore.Integer && v.Bool():
		return "1", nil
	case kind == topology.KindBool && c.Type == sqlstore.Integer:
		return "0", nil
	case kind == topology.KindFloat32 || kind == topology.KindFloat64:
		return floatText(c, v), nil
	case kind == topology.KindBytes && c.Type == sqlstore.UUID && len(v.Bytes()) == len(uuid.UUID{}):
		return uuid.UUID(v.Bytes()).String(), nil
	case kind == topology.KindBytes:
		v = topology.String(string(v.Bytes()))
	}
	text := v.String()
	if strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%.60q has a NUL, which PostgreSQL's text cannot hold; remove it, or use a bytea column", text)
	}
	return text, sqlstore.CheckUTF8(topology.String(text))
}

func floatText(c sqlstore.Column, v topology.Value) string {
	switch f := v.Float64(); {
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case c.Type == sqlstore.Integer:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return v.String()
}

func timeText(c sqlstore.Column, v topology.Value, times *sqlstore.Times) (string, error) {
	if v.Kind() == topology.KindString && strings.TrimPrefix(v.String(), "-") == "infinity" {
		return v.String(), nil
	}
	at, err := times.For(c, v)
	if c.Type == sqlstore.Instant {
		return sqlstore.FormatWallClock(c, at.UTC()) + "+00", err
	}
	return sqlstore.FormatWallClock(c, at), err
}
