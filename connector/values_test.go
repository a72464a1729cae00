package connector

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/topology"
)

func TestTimesTakeTheUsualSpellings(t *testing.T) {
	const noon = "2026-01-31T12:00:00Z"
	text := topology.String
	for _, c := range []struct {
		times Times
		v     topology.Value
		want  string
	}{
		{Times{}, text("2026-01-31 12:00:00"), noon},
		{Times{}, text("2026-01-31 20:00:00.5+08"), "2026-01-31T12:00:00.5Z"},
		{Times{}, text("2026-01-31T20:00:00,123+0800"), "2026-01-31T12:00:00.123Z"},
		{Times{}, text("2026-01-31T12:00Z"), noon},
		{Times{TimeZone: "Asia/Shanghai"}, text("2026-01-31 20:00:00"), noon},
		{Times{TimeZone: "Asia/Shanghai"}, text("2026-02-01"), "2026-01-31T16:00:00Z"},
		{Times{TimeZone: "Asia/Shanghai"}, text(noon), noon},
		{Times{}, topology.Int64(1769860800000), noon},
		{Times{}, topology.Int32(1769860800), "set time_format to unix_seconds"},
		{Times{}, topology.Int64(1769860800000000), "set time_format to unix_seconds"},
		{Times{}, topology.Int64(20260131120000), "set time_format to unix_seconds"},
		{Times{TimeFormat: "unix_seconds"}, topology.Float64(1769860800.25), "2026-01-31T12:00:00.25Z"},
		{Times{TimeFormat: "unix_seconds"}, topology.Int64(253402300799), "9999-12-31T23:59:59Z"},
		{Times{TimeFormat: "unix_millis"}, topology.Int64(-1), "1969-12-31T23:59:59.999Z"},
		{Times{TimeFormat: "unix_seconds"}, text(noon), noon},
		{Times{TimeFormat: "%Y%m%d%H%M%S"}, topology.Int64(20260131120000), noon},
		{Times{TimeFormat: "%d/%m/%Y"}, text(noon), noon},
		{Times{TimeFormat: "unix_nanos"}, topology.Timestamp(time.Unix(1769860800, 0)), noon},
		{Times{}, text("2026-02-30 12:00:00"), "it is no time like"},
		{Times{}, topology.Bool(true), "is no time"},
	} {
		parse, err := c.times.Parser()
		if err != nil {
			t.Fatal(err)
		}
		if at, err := parse(c.v); err == nil && at.UTC().Format(time.RFC3339Nano) != c.want || err != nil && (c.want[0] <= '9' || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v of %v gives %v, %v", c.times, c.v, at, err)
		}
	}
}

func TestJSONChangesNothingInSilence(t *testing.T) {
	price := topology.Decimal(big.NewInt(1250), 2)
	got, err := AppendJSON(nil, topology.Map(
		topology.String("at"), topology.Timestamp(time.Unix(1769860800, 1)),
		price, topology.List(price, topology.Bytes([]byte{0xff, 0}), topology.Value{}),
	))
	if want := `{"at":"2026-01-31T12:00:00.000000001Z","12.50":[12.50,"/wA=",null]}`; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for _, v := range []topology.Value{topology.String("caf\xe9"), topology.Float64(math.NaN())} {
		if got, err := AppendJSON(nil, topology.List(v, price)); err == nil {
			t.Errorf("got %s", got)
		}
	}
}
