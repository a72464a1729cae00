package access

import (
	"fmt"
	"testing"
)

func TestARenewalKeepsWhatWasUploadedMeanwhile(t *testing.T) {
	before := map[string]string{"renewed": "1", "removed": "1", "both": "1", "same": "1"}
	after := map[string]string{"renewed": "2", "added": "2", "both": "2", "same": "1"}
	present := map[string]string{"renewed": "1", "removed": "1", "both": "3", "same": "1", "uploaded": "3"}
	if got, want := fmt.Sprint(mergeRenewed(present, before, after)), "map[added:2 both:3 renewed:2 same:1 uploaded:3]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
