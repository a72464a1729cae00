package maven

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Request is an artifact, and the dependencies to leave out, as GROUP[:NAME[:CLASSIFIER]]. Each part may be *. Its
// version may be a range.
type Request struct {
	Artifact
	Without []string
}

// ParseRequest reads GROUP:NAME[:jar[:CLASSIFIER]]:VERSION, with a ^ before each exclusion that follows.
func ParseRequest(text string) (Request, error) {
	items := strings.Split(strings.TrimSpace(text), "^")
	parts := strings.Split(items[0], ":")
	if len(parts) < 3 || len(parts) > 5 || len(parts) > 3 && !slices.Contains([]string{"", "jar", "pom"}, parts[2]) {
		return Request{}, fmt.Errorf("%.200q is no artifact: write GROUP:NAME:VERSION, or GROUP:NAME:jar:CLASSIFIER:VERSION", items[0])
	}
	r := Request{Artifact{Group: parts[0], Name: parts[1], Version: parts[len(parts)-1]}, items[1:]}
	if len(parts) == 5 {
		r.Classifier = parts[3]
	}
	return r, nil
}

func (r Request) excludes(a Artifact) bool {
	return slices.ContainsFunc(r.Without, func(exclusion string) bool {
		patterns := append(strings.Split(exclusion, ":"), "*", "*")
		for i, part := range []string{a.Group, a.Name, a.Classifier} {
			if matches, _ := path.Match(patterns[i], part); !matches {
				return false
			}
		}
		return true
	})
}

// Resolve returns the jars that the requests need at run time, as if a project depended on them. As in Maven, the
// version that is nearest to a request wins. Profiles and the repositories that POMs name are not read.
func (r *Repository) Resolve(ctx context.Context, requests ...Request) ([]Artifact, error) {
	return (&resolution{Repository: r}).run(ctx, requests)
}

// ResolveUnder is Resolve as storm jar does it, where the first request takes the place of the project. So its optional
// dependencies count, and its exclusions and its dependencyManagement reach all deeper dependencies.
func (r *Repository) ResolveUnder(ctx context.Context, root Request, more ...Request) ([]Artifact, error) {
	requests := []Request{root}
	for _, request := range more {
		requests = append(requests, Request{request.Artifact, slices.Concat(root.Without, request.Without)})
	}
	return (&resolution{Repository: r, hasRoot: true}).run(ctx, requests)
}

// resolution is one breadth-first walk over dependencies.
type resolution struct {
	*Repository
	hasRoot bool
	// root is the POM of the first request, once it is read, if that stands for the project.
	root *pom
}

func (r *resolution) run(ctx context.Context, requests []Request) (jars []Artifact, _ error) {
	seen := map[Artifact]bool{}
	isNew := func(a Artifact) bool {
		a.Version = ""
		defer func() { seen[a] = true }()
		return !seen[a]
	}
	for queue := slices.Clone(requests); len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if !isNew(next.Artifact) {
			continue
		}
		if len(seen) > maxArtifacts {
			return nil, fmt.Errorf("there are more than %d dependencies", maxArtifacts)
		}
		located, p, err := r.locate(ctx, next)
		if err != nil {
			return nil, err
		}
		if moved := located.Group != next.Group || located.Name != next.Name; moved && (next.excludes(located) || !isNew(located)) {
			continue
		}
		if p.expand(p.Packaging) != "pom" || located.Classifier != "" {
			jars = append(jars, located)
		}
		more, err := r.runtimeDependencies(ctx, p, next)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", located, err)
		}
		if r.hasRoot && r.root == nil {
			r.root = p
		}
		queue = append(queue, more...)
	}
	return jars, nil
}

// locate fixes an artifact's version, follows its relocations, and returns its POM.
func (r *resolution) locate(ctx context.Context, request Request) (Artifact, *pom, error) {
	a, err := r.fixVersion(ctx, request.Artifact)
	for range maxDepth {
		if err = cmp.Or(err, a.check()); err != nil {
			return a, nil, err
		}
		p, err := r.pom(ctx, a, 0)
		// A jar that needs nothing is of use even if its POM or a parent of that is missing.
		if err != nil && (slices.Contains(request.Without, "*:*") || slices.Contains(request.Without, "*")) {
			return a, new(pom), nil
		}
		if err != nil || p.Relocation == nil {
			return a, p, err
		}
		to := p.expanded(*p.Relocation)
		moved := Artifact{cmp.Or(to.Group, a.Group), cmp.Or(to.Name, a.Name), cmp.Or(to.Version, a.Version), a.Classifier}
		if moved == a {
			return a, p, nil
		}
		a = moved
	}
	return a, nil, fmt.Errorf("%s is relocated more than %d times", request.Artifact, maxDepth)
}

func (r *resolution) runtimeDependencies(ctx context.Context, p *pom, parent Request) (requests []Request, _ error) {
	isRoot := r.hasRoot && r.root == nil
	isNeeded := func(d dependency) bool {
		return slices.Contains([]string{"", "compile", "runtime"}, d.Scope) && (d.Optional != "true" || isRoot) && d.Type != "test-jar" &&
			!parent.excludes(d.artifact())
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
		rootRule, err := r.rootRule(ctx, d)
		if err != nil {
			return nil, err
		}
		d.Version, d.Scope = cmp.Or(rootRule.Version, d.Version), cmp.Or(rootRule.Scope, d.Scope)
		if !isNeeded(d) {
			continue
		}
		request := Request{d.artifact(), slices.Clone(parent.Without)}
		for _, e := range slices.Concat(d.Exclusions, rule.Exclusions, rootRule.Exclusions) {
			request.Without = append(request.Without, p.expand(e.Group)+":"+p.expand(e.Name))
		}
		requests = append(requests, request)
	}
	return requests, nil
}

// rootRule returns the root's dependencyManagement entry for d, or an empty one.
func (r *resolution) rootRule(ctx context.Context, d dependency) (dependency, error) {
	if r.root == nil {
		return dependency{}, nil
	}
	d.Version = ""
	rule, _, err := r.managed(ctx, r.root, d, map[*pom]bool{})
	return rule, err
}
