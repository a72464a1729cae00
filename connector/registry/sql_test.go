package registry

import (
	"maps"
	"strings"
	"testing"

	"github.com/gale/gale/internal/model"
)

func TestSettingsOfSQLConnectors(t *testing.T) {
	type settings = map[string]any
	for _, c := range []struct {
		name     string
		settings settings
		wantErr  string
	}{
		{"postgres", settings{"table": "shop.t", "key": []string{"k"}, "delete_when": "gone", "time_format": "unix_seconds"}, ""},
		{"postgres", settings{"table": "t", "address": "db1"}, "a host and a port"},
		{"postgres", settings{"table": "t", "time_zone": "Nowhere"}, "time_zone"},
		{"postgres-lookup", settings{"query": "SELECT 1", "time_zone": "UTC"}, ""},
		{"mysql", settings{"table": "t", "key": []string{"k"}, "delete_when_null": "v", "time_zone": "UTC"}, ""},
		{"mysql", settings{"table": "t", "key": []string{"k"}}, "key needs delete_when"},
		{"mysql-lookup", settings{"query": "SELECT 1", "typed": true}, ""},
	} {
		all := settings{"address": "db1:1", "database": "shop", "user": "gale", "password": "env:PASSWORD"}
		maps.Copy(all, c.settings)
		err := Complete(&model.Topology{Components: []model.Component{{
			ID: "store", Role: model.Bolt, Kind: model.Connector, Connector: model.ConnectorSpec{Name: c.name, Settings: all},
		}}})
		if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s with %v: %v", c.name, c.settings, err)
		}
	}
}
