package maven

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	maxArtifacts = 2000
	// maxDepth bounds a chain of parent POMs, and the number of property expansions in one text.
	maxDepth = 32
)

type dependency struct {
	Group      string `xml:"groupId"`
	Name       string `xml:"artifactId"`
	Version    string `xml:"version"`
	Classifier string `xml:"classifier"`
	Type       string `xml:"type"`
	Scope      string `xml:"scope"`
	Optional   string `xml:"optional"`
	Exclusions []struct {
		Group string `xml:"groupId"`
		Name  string `xml:"artifactId"`
	} `xml:"exclusions>exclusion"`
}

func (d dependency) artifact() Artifact { return Artifact{d.Group, d.Name, d.Version, d.Classifier} }

func (d dependency) sameArtifact(other dependency) bool {
	return d.Group == other.Group && d.Name == other.Name && d.Classifier == other.Classifier && cmp.Or(d.Type, "jar") == cmp.Or(other.Type, "jar")
}

type property struct {
	XMLName xml.Name
	Value   string `xml:",chardata"`
}

// A pom is a parsed POM. Its parents' entries follow its own in each list, so the first match wins.
type pom struct {
	Parent       dependency   `xml:"parent"`
	Packaging    string       `xml:"packaging"`
	Dependencies []dependency `xml:"dependencies>dependency"`
	Managed      []dependency `xml:"dependencyManagement>dependencies>dependency"`
	Properties   struct {
		All []property `xml:",any"`
	} `xml:"properties"`
}

func (r *Repository) pom(ctx context.Context, a Artifact, depth int) (*pom, error) {
	a.Classifier = ""
	if p := r.poms[a]; p != nil {
		return p, nil
	}
	if err := a.check(); err != nil {
		return nil, err
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("%s has more than %d parents in a row", a, maxDepth)
	}
	var text bytes.Buffer
	if err := r.fetch(ctx, a.path(a.Name+"-"+a.Version+".pom"), maxPOMBytes, &text); err != nil {
		return nil, err
	}
	p := new(pom)
	if err := decodeXML(text.Bytes(), p); err != nil {
		return nil, fmt.Errorf("the POM of %s: %w", a, err)
	}
	p.Parent = p.expanded(p.Parent)
	for _, prefix := range []string{"project.", "pom.", ""} {
		for name, value := range map[string]string{"groupId": a.Group, "artifactId": a.Name, "version": a.Version, "parent.groupId": p.Parent.Group, "parent.version": p.Parent.Version} {
			p.Properties.All = append(p.Properties.All, property{xml.Name{Local: prefix + name}, value})
		}
	}
	if p.Parent.Name != "" {
		parent, err := r.pom(ctx, p.Parent.artifact(), depth+1)
		if err != nil {
			return nil, err
		}
		p.Dependencies, p.Managed = append(p.Dependencies, parent.Dependencies...), append(p.Managed, parent.Managed...)
		p.Properties.All = append(p.Properties.All, parent.Properties.All...)
	}
	r.poms[a] = p
	return p, nil
}

func (p *pom) expand(text string) string {
	for range maxDepth {
		before, rest, _ := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		i := slices.IndexFunc(p.Properties.All, func(p property) bool { return p.XMLName.Local == name })
		if !closed || i < 0 {
			break
		}
		text = before + strings.TrimSpace(p.Properties.All[i].Value) + after
	}
	return strings.TrimSpace(text)
}

func (p *pom) expanded(d dependency) dependency {
	for _, field := range []*string{&d.Group, &d.Name, &d.Version, &d.Classifier, &d.Type, &d.Scope, &d.Optional} {
		*field = p.expand(*field)
	}
	return d
}

// managed returns the dependencyManagement entry for d, from a POM or one that it imports. It fetches imports only
// if d has no version of its own.
func (r *Repository) managed(ctx context.Context, p *pom, d dependency, searched map[*pom]bool) (rule dependency, found bool, _ error) {
	searched[p] = true
	if len(searched) > maxArtifacts {
		return rule, false, fmt.Errorf("there are more than %d imports", maxArtifacts)
	}
	var imports []Artifact
	for _, rule := range p.Managed {
		rule = p.expanded(rule)
		if rule.Scope == "import" {
			imports = append(imports, rule.artifact())
		} else if rule.sameArtifact(d) {
			return rule, true, nil
		}
	}
	if d.Version != "" {
		return rule, false, nil
	}
	for _, a := range imports {
		imported, err := r.pom(ctx, a, 0)
		if err == nil && !searched[imported] {
			rule, found, err = r.managed(ctx, imported, d, searched)
		}
		if found || err != nil {
			return rule, found, err
		}
	}
	return rule, false, nil
}

// Request is an artifact, and the dependencies to leave out, as GROUP:NAME. Either half may be *.
type Request struct {
	Artifact
	Without []string
}

// Resolve returns the jars that the requests need at run time. As in Maven, the version
// that is nearest to a request wins. Profiles and ranges of versions are not read.
func (r *Repository) Resolve(ctx context.Context, requests ...Request) (jars []Artifact, _ error) {
	seen := map[Artifact]bool{}
	for queue := slices.Clone(requests); len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		key := Artifact{Group: next.Group, Name: next.Name, Classifier: next.Classifier}
		if seen[key] {
			continue
		}
		seen[key] = true
		if len(seen) > maxArtifacts {
			return nil, fmt.Errorf("there are more than %d dependencies", maxArtifacts)
		}
		if err := next.check(); err != nil {
			return nil, err
		}
		if slices.Contains(next.Without, "*:*") {
			jars = append(jars, next.Artifact)
			continue
		}
		p, err := r.pom(ctx, next.Artifact, 0)
		if err != nil {
			return nil, err
		}
		if p.expand(p.Packaging) != "pom" {
			jars = append(jars, next.Artifact)
		}
		more, err := r.runtimeDependencies(ctx, p, next.Without)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", next.Artifact, err)
		}
		queue = append(queue, more...)
	}
	return jars, nil
}

func (r *Repository) runtimeDependencies(ctx context.Context, p *pom, without []string) (requests []Request, _ error) {
	isNeeded := func(d dependency) bool {
		return slices.Contains([]string{"", "compile", "runtime"}, d.Scope) && d.Optional != "true" && d.Type != "test-jar" &&
			!slices.ContainsFunc(without, func(pattern string) bool {
				excluded, _ := path.Match(pattern, d.Group+":"+d.Name)
				return excluded
			})
	}
	var declared []dependency
	for _, d := range p.Dependencies {
		d = p.expanded(d)
		overridden := slices.ContainsFunc(declared, d.sameArtifact)
		declared = append(declared, d)
		if overridden || !isNeeded(d) {
			continue
		}
		rule, _, err := r.managed(ctx, p, d, map[*pom]bool{})
		if err != nil {
			return nil, err
		}
		d.Version, d.Scope = cmp.Or(d.Version, rule.Version), cmp.Or(d.Scope, rule.Scope)
		if !isNeeded(d) {
			continue
		}
		request := Request{d.artifact(), slices.Clone(without)}
		for _, e := range slices.Concat(d.Exclusions, rule.Exclusions) {
			request.Without = append(request.Without, p.expand(e.Group)+":"+p.expand(e.Name))
		}
		requests = append(requests, request)
	}
	return requests, nil
}
