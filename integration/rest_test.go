package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gale/gale/integration/internal/fixture"
)

const ownAPI = "http://127.0.0.1:8081/api/v1/"

// moving matches the fields of which only the types must agree: they differ between two requests, or between
// the lines of Storm. In the means of /metrics, gale weighs each executor by its tuples.
var moving = regexp.MustCompile(`(?i)uptime|lapsed|capacity|link$|stormVersion$|timeout_epoch$|_ms_avg\[\]\.value$`)

// changedSince matches the differences from Storm 1.2.4 in which gale does as the source of 2.8.3 does.
var changedSince = regexp.MustCompile(`errorPort is <nil>|reset_level is <nil>|not "/debug/|profilerActive\[\]\.timestamp is|` +
	`^ lacks __(acker|system) |:sani-stream is|:transferred\.\S+ lacks default\d+ `)

// alike lets numbers in quotes differ in their last digit.
func alike(a, b any) bool {
	x, notX := strconv.ParseFloat(fmt.Sprint(a), 64)
	y, notY := strconv.ParseFloat(fmt.Sprint(b), 64)
	return a == b || notX == nil && notY == nil && math.Abs(x-y) < 0.0015
}

// differences lists where ours lacks a field of theirs, or has another type or value. Lists may be in any order.
func differences(path string, theirs, ours any) (found []string) {
	if theirs == nil {
		return nil
	}
	if fmt.Sprintf("%T", theirs) != fmt.Sprintf("%T", ours) {
		return []string{fmt.Sprintf("%s is %#v, not like %#v", path, ours, theirs)}
	}
	switch theirs := theirs.(type) {
	case map[string]any:
		for key, value := range theirs {
			own, present := ours.(map[string]any)[key]
			if !present {
				found = append(found, fmt.Sprintf("%s lacks %s (%#v)", path, key, value))
				continue
			}
			found = append(found, differences(path+"."+key, value, own)...)
		}
	case []any:
		if len(theirs) != len(ours.([]any)) {
			return []string{fmt.Sprintf("%s is %v, not %v", path, ours, theirs)}
		}
		for _, item := range theirs {
			var candidates [][]string
			for _, own := range ours.([]any) {
				candidates = append(candidates, differences(path+"[]", item, own))
			}
			found = append(found, slices.MinFunc(candidates, func(a, b []string) int { return len(a) - len(b) })...)
		}
	default:
		if !alike(theirs, ours) && !moving.MatchString(path) {
			found = append(found, fmt.Sprintf("%s is %#v, not %#v", path, ours, theirs))
		}
	}
	return found
}

// wantSameReply compares the answer of gale ui with that of Storm's UI server. The topology must be idle.
func wantSameReply(t *testing.T, method, path, body string) {
	t.Helper()
	var found []string
	// The last counts may still be on their way.
	for range 20 {
		var theirs, ours any
		fixture.Check(t, json.Unmarshal([]byte(request(t, method, path, body)), &theirs))
		fixture.Check(t, json.Unmarshal([]byte(request(t, method, ownAPI+path, body)), &ours))
		found = slices.DeleteFunc(differences("", theirs, ours), changedSince.MatchString)
		if len(found) == 0 {
			return
		}
	}
	slices.Sort(found)
	t.Errorf("%s %s:\n%s", method, path, strings.Join(slices.Compact(found), "\n"))
}
