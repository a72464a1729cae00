package source

import (
	"strings"
	"testing"
	"time"

	"github.com/gale/gale/connector"
)

func TestTimesAreFoundInJSON(t *testing.T) {
	const noon = "2026-01-31T12:00:00Z"
	for _, c := range []struct{ path, format, zone, value, want string }{
		{"$.at", "", "", `{"at": "2026-01-31T20:00:00+08:00"}`, noon},
		{"order.created", "unix_seconds", "", `{"order": {"created": 1769860800}}`, noon},
		{"$.events[1].at", "unix_millis", "", `{"events": [{}, {"at": "1769860800001"}]}`, "2026-01-31T12:00:00.001Z"},
		{"$['@time.stamp']", "unix_seconds", "", `{"@time.stamp": 1769860800.123}`, "2026-01-31T12:00:00.123Z"},
		{"$.at", "unix_nanos", "", `{"at": 1769860800000000001}`, "2026-01-31T12:00:00.000000001Z"},
		{"$.at", "unix_millis", "", `{"at": 1.7698608E12}`, noon},
		{"$.at", "%Y-%m-%d %H:%M:%S", "Asia/Shanghai", `{"at": "2026-01-31 20:00:00"}`, noon},
		{"$.at", "", "", "\uFEFF" + `{"at": "` + noon + `"}`, noon},
		{"$.at", "", "", `{"at": 1769860800}`, "unix_millis"},
		{"$.at", "", "", `{"at": null}`, "no JSON with a text or a number at time_path $.at"},
		{"$.at", "unix_seconds", "", `{"at": 1769860800000}`, "past the year 9999"},
		{"$.at", "unix_seconds", "", `{"at": 1e999999999}`, "no number"},
		{"$.at", "%F %T", "", `{"at": "2026-02-30 12:00:00"}`, "no such day"},
		{"$.at", "%d/%b/%Y:%T %z", "", `{"at": "01/Feb/2026:01:00:00 +1300"}`, noon},
		{"$.at", "%m/%d/%Y %H", "Pacific/Tongatapu", `{"at": "2/1/2026 1"}`, noon},
		{"$.at", "%H:%M", "", "", "has no year"},
		{"$..at", "", "", "", "names and indexes"},
		{"$.at", "yyyy-MM-dd", "", "", "a pattern of strptime"},
		{"$.at", "%F", "Mars/Olympus", "", "time_zone"},
		{"", "unix_millis", "", "", "need a time_path"},
	} {
		var at time.Time
		find, err := timeFinderOf(connector.Reading{TimePath: c.path, TimeFormat: c.format, TimeZone: c.zone})
		if err == nil {
			at, err = find(&Record{Value: []byte(c.value)})
		}
		if err != nil && (strings.HasPrefix(c.want, "2026") || !strings.Contains(err.Error(), c.want)) || err == nil && at.UTC().Format(time.RFC3339Nano) != c.want {
			t.Errorf("%+v gives %v, %v", c, at, err)
		}
	}
}

func FuzzPayloadTime(f *testing.F) {
	f.Add("$.a[0]['b']", "unix_seconds", []byte(`{"a": [{"b": 1.5e3}]}`))
	f.Add("a", "%Y-%j %z", []byte(`{"a": "2026-031 +0800"}`))
	f.Fuzz(func(t *testing.T, path, format string, value []byte) {
		find, err := timeFinderOf(connector.Reading{TimePath: path, TimeFormat: format})
		if err != nil || find == nil {
			return
		}
		if at, err := find(&Record{Value: value}); err == nil && !strings.Contains(format, "%") && at.UTC().Year() > 10000 {
			t.Errorf("%q gives %v", value, at)
		}
	})
}
