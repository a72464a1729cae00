package maven

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const snapshotSuffix = "-SNAPSHOT"

var (
	versionPart = regexp.MustCompile(`\d+|[a-z]+`)
	interval    = regexp.MustCompile(`([\[(])([^,\[\]()]*)(?:(,)([^,\[\]()]*))?([\])])`)
	// qualifiers have their order relative to a release, which is 0. All other words come after them.
	qualifiers = map[string]int{
		"alpha": -5, "a": -5, "beta": -4, "b": -4, "milestone": -3, "m": -3, "rc": -2, "cr": -2, "snapshot": -1,
		"ga": 0, "final": 0, "release": 0, "sp": 1,
	}
)

// compareVersions orders versions as Maven does: by their numbers, and then by their qualifiers.
func compareVersions(a, b string) int {
	const wordRank, numberRank = 2, 3
	rank := func(parts []string, i int) (int, uint64, string) {
		if i >= len(parts) {
			return 0, 0, ""
		}
		if n, err := strconv.ParseUint(parts[i], 10, 64); err == nil && n > 0 {
			return numberRank, n, ""
		} else if order, known := qualifiers[parts[i]]; known || err == nil {
			return order, 0, ""
		}
		return wordRank, 0, parts[i]
	}
	left, right := versionPart.FindAllString(strings.ToLower(a), -1), versionPart.FindAllString(strings.ToLower(b), -1)
	for i := range max(len(left), len(right)) {
		leftRank, leftNumber, leftWord := rank(left, i)
		rightRank, rightNumber, rightWord := rank(right, i)
		if order := cmp.Or(cmp.Compare(leftRank, rightRank), cmp.Compare(leftNumber, rightNumber), cmp.Compare(leftWord, rightWord)); order != 0 {
			return order
		}
	}
	return 0
}

// inRange reports whether a version lies in one of a range's intervals, as in [1.0,2.0),[3].
func inRange(version, versions string) bool {
	return slices.ContainsFunc(interval.FindAllStringSubmatch(versions, -1), func(m []string) bool {
		low, high := strings.TrimSpace(m[2]), strings.TrimSpace(m[4])
		if m[3] == "" {
			high = low
		}
		above, below := compareVersions(version, low), compareVersions(high, version)
		return (low == "" || above > 0 || above == 0 && m[1] == "[") && (high == "" || below > 0 || below == 0 && m[5] == "]")
	})
}

// metadata is a maven-metadata.xml: that of an artifact, or that of one of its snapshots.
type metadata struct {
	Versions  []string `xml:"versioning>versions>version"`
	Timestamp string   `xml:"versioning>snapshot>timestamp"`
	Build     string   `xml:"versioning>snapshot>buildNumber"`
}

func (r *Repository) metadata(ctx context.Context, dir string) (m metadata, _ error) {
	var text strings.Builder
	name := "/maven-metadata.xml"
	if r.isLocal {
		name = "/maven-metadata-local.xml"
	}
	if err := r.copy(ctx, dir+name, maxPOMBytes, &text); err != nil {
		return m, err
	}
	err := decodeXML([]byte(text.String()), &m)
	return m, err
}

// fixVersion replaces a range by the highest version in it that any of the repositories has.
func (r *Repository) fixVersion(ctx context.Context, a Artifact) (Artifact, error) {
	m := interval.FindStringSubmatch(a.Version)
	if m == nil {
		return a, nil
	}
	versions := a.Version
	if m[0] == versions && m[3] == "" {
		a.Version = strings.TrimSpace(m[2])
		return a, nil
	}
	a.Version = "0"
	if err := a.check(); err != nil {
		return a, err
	}
	var found []string
	var errs []error
	for _, source := range r.sources() {
		listed, err := source.metadata(ctx, a.dir())
		found, errs = append(found, listed.Versions...), append(errs, err)
	}
	found = slices.DeleteFunc(found, func(v string) bool { return !inRange(v, versions) })
	if len(found) == 0 {
		return a, errors.Join(fmt.Errorf("no version of %s:%s is in the range %.100s", a.Group, a.Name, versions), errors.Join(errs...))
	}
	a.Version = slices.MaxFunc(found, compareVersions)
	return a, nil
}

// snapshotFile returns the name that a file of a snapshot has here. A deployed one has its time in place of SNAPSHOT.
func (r *Repository) snapshotFile(ctx context.Context, a Artifact, file string) string {
	base, isSnapshot := strings.CutSuffix(a.Version, snapshotSuffix)
	if !isSnapshot {
		return file
	}
	m, _ := r.metadata(ctx, a.dir()+"/"+a.Version) // Without it, the plain name is tried.
	a.Version = base + "-" + m.Timestamp + "-" + m.Build
	if m.Timestamp == "" || a.check() != nil {
		return file
	}
	return strings.Replace(file, base+snapshotSuffix, a.Version, 1)
}
