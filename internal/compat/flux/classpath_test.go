package flux

import (
	"archive/zip"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func tree(files map[string]string) fstest.MapFS {
	all := fstest.MapFS{}
	for name, text := range files {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return all
}

func TestFilesAreFoundAsEachFluxFindsThem(t *testing.T) {
	t.Chdir(t.TempDir())
	const main = "name: ${name}\n" + spout
	includes := func(entry string) string { return "includes: [" + entry + "]\n" + spout }
	err := os.CopyFS(".", tree(map[string]string{
		"disk.properties": "name=disk", "named.yaml": "name: working directory", "conf/site.yaml": "name: conf", "lib/README": "",
		"maven/top.flux": includes("{resource: true, file: /configs/base.yaml}"),
		"maven/src/main/resources/configs/deep.yml":  includes("{resource: true, file: /configs/base.yaml}"),
		"maven/src/main/resources/configs/base.yaml": "name: maven",
	}))
	jar, createErr := os.Create("lib/a.jar")
	if err := errors.Join(err, createErr); err != nil {
		t.Fatal(err)
	}
	w := zip.NewWriter(jar)
	if err := errors.Join(w.AddFS(tree(map[string]string{
		"main.yaml": main, "jar.properties": "name=jar", parserPackage + "/main.yaml": "name: package\n" + spout,
		"site.flux": includes("{resource: true, file: /site.yaml}"), "file.flux": includes("{file: named.yaml}"),
	})), w.Close(), jar.Close()); err != nil {
		t.Fatal(err)
	}
	resource := func(file, properties string) Options {
		return Options{File: file, Properties: properties, OnClassPath: true, ClassPath: ClassPath{"absent", "lib/*", "conf"}}
	}
	for _, c := range []struct {
		Options
		want string
	}{
		{resource("/main.yaml", "/jar.properties"), "jar"},
		{resource("/main.yaml", "disk.properties"), "disk"},
		{resource("main.yaml", ""), "package"},
		{resource("/site.flux", ""), "conf"},
		{resource("/file.flux", ""), "working directory"},
		{resource("/none.yaml", ""), "the resource /none.yaml: file does not exist in absent, lib/*, conf"},
		{Options{File: "maven/top.flux"}, "maven"},
		{Options{File: "maven/src/main/resources/configs/deep.yml"}, "maven"},
	} {
		c.Warn = func(text string) { t.Error(text) }
		_, got, err := Read(c.Options)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s with %q gave %q, want %q", c.File, c.Properties, got, c.want)
		}
	}
}

func TestAComponentsOwnConfigWins(t *testing.T) {
	const component = "spouts: [{id: s, " + spoutClass + ", constructorArgs: [[sh], [a]], numTasks: 2, " +
		"configMethods: [{name: addComponentConfig, args: [own, 1]}], config: "
	o := read(t, map[string]string{"main.yaml": "config: {own: 0}\n" + component + "{own: 2, topology.tasks: 3}}]"})
	if o.err != nil {
		t.Fatal(o.err)
	}
	if got := o.Topology.Component("s").Conf; got["own"] != int64(2) || got["topology.tasks"] != int64(3) || o.Conf["own"] != int64(0) {
		t.Errorf("the spout has %v, and the topology %v", got, o.Conf)
	}
	o = read(t, map[string]string{"main.yaml": component + "{topology.max.spout.pending: many}}]"})
	if o.err == nil || !strings.Contains(o.err.Error(), `spout "s": topology.max.spout.pending`) {
		t.Errorf("a bad value gave %v", o.err)
	}
}
