package schemas

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	policy "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// decode reads the objects of a file as the API server does under strict validation, which refuses unknown and repeated
// fields.
func decode(text []byte) (objects []runtime.Object, _ error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(apps.AddToScheme(scheme), core.AddToScheme(scheme), networking.AddToScheme(scheme), policy.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		object, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
}

// all returns the manifests' objects of one type.
func all[T any](t *testing.T) (found []T) {
	files, _ := filepath.Glob("../kubernetes/*")
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		objects, err := decode(text)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, object := range objects {
			if typed, ok := object.(T); ok {
				found = append(found, typed)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manifests have no %T", *new(T))
	}
	return found
}

func TestAMisspeltFieldIsRefused(t *testing.T) {
	if _, err := decode([]byte("apiVersion: v1\nkind: Service\nspec: {clusterIp: None}")); !runtime.IsStrictDecodingError(err) {
		t.Errorf("got %v", err)
	}
}

func TestEachPodIsSelectedByWhatItNeeds(t *testing.T) {
	for _, set := range all[*apps.StatefulSet](t) {
		selects := func(selector map[string]string) bool {
			return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(set.Spec.Template.Labels))
		}
		for what, holds := range map[string]bool{
			"its own selector": selects(set.Spec.Selector.MatchLabels),
			"its service": slices.ContainsFunc(all[*core.Service](t), func(s *core.Service) bool {
				return s.Name == set.Spec.ServiceName && selects(s.Spec.Selector) && (s.Spec.ClusterIP == core.ClusterIPNone || s.Name == "ui")
			}),
			"the network policy": selects(all[*networking.NetworkPolicy](t)[0].Spec.PodSelector.MatchLabels),
			"a disruption budget": *set.Spec.Replicas == 1 || slices.ContainsFunc(all[*policy.PodDisruptionBudget](t), func(b *policy.PodDisruptionBudget) bool {
				return selects(b.Spec.Selector.MatchLabels)
			}),
		} {
			if !holds {
				t.Errorf("%s is not selected by %s", set.Name, what)
			}
		}
	}
}

func TestContainersReferToWhatExists(t *testing.T) {
	for _, set := range all[*apps.StatefulSet](t) {
		volumes := map[string]bool{}
		for _, claim := range set.Spec.VolumeClaimTemplates {
			volumes[claim.Name] = true
		}
		for _, v := range set.Spec.Template.Spec.Volumes {
			volumes[v.Name] = v.ConfigMap == nil || v.ConfigMap.Name == all[*core.ConfigMap](t)[0].Name
		}
		for _, c := range set.Spec.Template.Spec.Containers {
			for _, mount := range c.VolumeMounts {
				if !volumes[mount.Name] {
					t.Errorf("%s/%s mounts %s, which does not exist", set.Name, c.Name, mount.Name)
				}
			}
			for _, probe := range []*core.Probe{c.LivenessProbe, c.ReadinessProbe} {
				if probe != nil && probe.HTTPGet != nil && !slices.ContainsFunc(c.Ports, func(p core.ContainerPort) bool { return p.Name == probe.HTTPGet.Port.StrVal }) {
					t.Errorf("%s/%s probes the port %s, which it lacks", set.Name, c.Name, probe.HTTPGet.Port.StrVal)
				}
			}
			for resource, limit := range c.Resources.Limits {
				if limit.Cmp(c.Resources.Requests[resource]) < 0 {
					t.Errorf("%s/%s requests more %s than its limit", set.Name, c.Name, resource)
				}
			}
		}
	}
}
