package submit

import (
	"archive/zip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/model/jar"
)

// IsPackedProgram reports whether path is a jar in which gale has packed a Go topology.
func IsPackedProgram(path string) bool {
	label, err := jar.ReadLabel(path)
	if err != nil || !label.Topology.IsGo() {
		return false
	}
	// A Java topology that uses Go components copies their resources, and so the label, into its own jar. Its classes
	// tell it apart.
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return !slices.ContainsFunc(archive.File, func(f *zip.File) bool {
		return strings.HasSuffix(f.Name, ".class") && !strings.HasPrefix(f.Name, "resources/")
	})
}

// Repack makes a new jar from the one that Package names, with the program's Args in place of those in the jar.
// Arguments may change the topology, so the binary for this host is run to describe it again.
func (p Program) Repack(ctx context.Context) (*PackedTopology, error) {
	packed, err := OpenJar(p.Package)
	if err != nil {
		return nil, err
	}
	manifest, err := jar.Inspect(p.Package)
	if err != nil {
		return nil, err
	}
	if manifest == nil || manifest.Binaries[LocalPlatform] == "" {
		return nil, fmt.Errorf("%s has no binary for %s, which must run here to apply the arguments; pack it with --platform %[2]s too", p.Package, LocalPlatform)
	}
	return newPackedTopology(packed.Name, func(pt *PackedTopology) error {
		resources := filepath.Join(pt.tempDir, resourcesDir)
		if err := jar.Unpack(p.Package, resources); err != nil {
			return err
		}
		binaries := map[string]string{}
		for platform := range manifest.Binaries {
			goos, goarch, _ := strings.Cut(platform, "/")
			unpacked, err := manifest.Binary(resources, goos, goarch)
			if err != nil {
				return err
			}
			binaries[platform] = filepath.Join(pt.tempDir, fmt.Sprint(len(binaries)))
			if err := os.Rename(unpacked, binaries[platform]); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(filepath.Join(resources, jar.ReservedDir)); err != nil {
			return err
		}
		return p.pack(ctx, pt, binaries[LocalPlatform], binaries, resources)
	})
}

// PackExecutable packs the binary that Package names, which was built for this host, with a directory of resources.
func (p Program) PackExecutable(ctx context.Context, resources string) (*PackedTopology, error) {
	return newPackedTopology(filepath.Base(p.Package), func(pt *PackedTopology) error {
		return p.pack(ctx, pt, p.Package, map[string]string{LocalPlatform: p.Package}, resources)
	})
}
