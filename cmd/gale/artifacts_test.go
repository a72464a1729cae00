package main

import (
	"slices"
	"testing"
)

func TestArtifactsKeepTheCommasOfTheirRanges(t *testing.T) {
	got := splitArtifacts("a:b:[1,2)^x,,c:d:1,e:f:(,3],")
	if want := []string{"a:b:[1,2)^x", "c:d:1", "e:f:(,3]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
