package javacode

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gale/gale/internal/thrift/storm"
)

// CheckReplacesJar refuses a new jar that has none of the components' classes, if the old one has some. A jar that lacks
// only a few passes, since those may have moved to a library.
func CheckReplacesJar(t *storm.StormTopology, oldJar, newJar string) error {
	var classes []string
	for _, spout := range t.Spouts {
		classes = append(classes, serializedClassNames(spout.SpoutObject.SerializedJava)...)
	}
	for _, bolt := range t.Bolts {
		classes = append(classes, serializedClassNames(bolt.BoltObject.SerializedJava)...)
	}
	classes = slices.DeleteFunc(classes, frameworkPrefix.MatchString)
	if had := classesIn(oldJar, classes); len(had) > 0 && len(classesIn(newJar, classes)) == 0 {
		return fmt.Errorf("the new jar has none of the classes of the topology's components, such as %s: "+
			"give the topology's own jar, or also name a main class that builds the topology anew", slices.Min(had))
	}
	return nil
}

// classesIn returns those of the classes that a jar has. Other checks report a jar that cannot be read.
func classesIn(jarPath string, classes []string) []string {
	jar, err := zip.OpenReader(jarPath)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil
	}
	defer jar.Close()
	return slices.DeleteFunc(slices.Clone(classes), func(class string) bool {
		_, err := fs.Stat(jar, classPath(class))
		return err != nil
	})
}

func classPath(class string) string { return strings.ReplaceAll(class, ".", "/") + ".class" }
