package maven

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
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
	Relocation   *dependency  `xml:"distributionManagement>relocation"`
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
	var text memoryBuffer
	if err := r.fetchFirst(ctx, a, a.Name+"-"+a.Version+".pom", maxPOMBytes, &text); err != nil {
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
