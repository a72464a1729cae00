package runtimes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/gale/gale/internal/compat/maven"
)

// Dependencies are the jars that go along with a topology's own, as the flags of storm jar name them.
type Dependencies struct {
	Jars []string
	// Artifacts have the form COORDINATES^EXCLUSION..., and Repositories the form NAME^URL.
	Artifacts, Repositories []string
	// LocalRepository, if not empty, is read in place of Maven's own, and keeps what is downloaded.
	LocalRepository                    string
	ProxyURL, ProxyUser, ProxyPassword string

	fetched []fetchedArtifact
}

type fetchedArtifact struct{ name, file string }

// Fetch checks the jars, and downloads the artifacts into dir, unless it has done so before.
func (d *Dependencies) Fetch(ctx context.Context, dir string, progress io.Writer) error {
	for _, jar := range d.Jars {
		if _, err := os.Stat(jar); err != nil {
			return fmt.Errorf("--jars: %w", err)
		}
	}
	if len(d.Artifacts) == 0 || d.fetched != nil {
		return nil
	}
	if err := d.fetchArtifacts(ctx, dir, progress); err != nil {
		return fmt.Errorf("--artifacts: %w", err)
	}
	return nil
}

func (d *Dependencies) fetchArtifacts(ctx context.Context, dir string, progress io.Writer) error {
	var requests []maven.Request
	for _, item := range d.Artifacts {
		request, err := maven.ParseRequest(item)
		if err != nil {
			return err
		}
		requests = append(requests, request)
	}
	repository, err := d.openRepositories()
	if err != nil {
		return err
	}
	jars, err := repository.ResolveUnder(ctx, requests[0], requests[1:]...)
	if err != nil {
		return err
	}
	files, err := download(ctx, repository, jars, dir, progress)
	for i, file := range files {
		a := jars[i]
		d.fetched = append(d.fetched, fetchedArtifact{strings.ReplaceAll(a.Group+":"+a.Name+":jar:"+a.Classifier+":"+a.Version, "::", ":"), file})
	}
	return err
}

// openRepositories returns the local repository, which falls back on the named ones and then on Maven Central.
func (d *Dependencies) openRepositories() (*maven.Repository, error) {
	proxy, err := d.proxy()
	if err != nil {
		return nil, err
	}
	local, err := maven.OpenLocal(d.LocalRepository)
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, item := range d.Repositories {
		_, address, _ := strings.Cut(item, "^")
		if address == "" {
			return nil, errors.New("write each of --artifactRepositories as NAME^URL")
		}
		addresses = append(addresses, address)
	}
	for _, address := range append(addresses, "") {
		remote, err := maven.Open(address, maven.SettingsFiles())
		if err != nil {
			return nil, err
		}
		if proxy != nil {
			remote.Proxy = proxy
		}
		local.Fallbacks = append(local.Fallbacks, remote)
	}
	return local, nil
}

func (d *Dependencies) proxy() (proxy *url.URL, err error) {
	if d.ProxyURL == "" {
		return proxy, nil
	}
	proxy, err = url.Parse(d.ProxyURL)
	if err != nil || proxy.Host == "" {
		return nil, errors.New("write --proxyUrl as http://HOST:PORT")
	}
	if d.ProxyUser != "" {
		proxy.User = url.UserPassword(d.ProxyUser, d.ProxyPassword)
	}
	return proxy, nil
}

func (d *Dependencies) files() []string {
	files := slices.Clone(d.Jars)
	for _, f := range d.fetched {
		files = append(files, f.file)
	}
	return files
}

// properties returns the JVM options that make Storm's client upload the dependencies.
func (d *Dependencies) properties() []string {
	byName := map[string]string{}
	for _, f := range d.fetched {
		byName[f.name] = f.file
	}
	listed, _ := json.Marshal(byName) // A map of strings has a JSON form.
	return []string{"-Dstorm.dependency.jars=" + strings.Join(d.Jars, ","), "-Dstorm.dependency.artifacts=" + string(listed)}
}
