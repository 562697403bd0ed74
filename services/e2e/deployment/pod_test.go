//go:build deploy

package deployment_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// object has the fields that the tests read. deploy/tools/kubernetes has checked the rest.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas *int
		Template struct{ Spec pod }
	}
}

type pod struct {
	GracePeriod int `yaml:"terminationGracePeriodSeconds"`
	Containers  []container
	Volumes     []struct {
		Projected struct {
			Sources []struct {
				Secret struct {
					Name  string
					Items []struct{ Key, Path string }
				}
			}
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Secret   *struct{ Name, Key string } `yaml:"secretKeyRef"`
			Resource *struct{}                   `yaml:"resourceFieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// secrets holds the keys of each Secret.
type secrets map[string]map[string]string

func (s secrets) get(t *testing.T, name, key string) string {
	t.Helper()
	require.NotEmpty(t, s[name][key], "the Secret %s has no %s", name, key)
	return s[name][key]
}

// environment does a kubelet's work for the pod's one container, with its one volume in a temporary directory.
func (p pod) environment(t *testing.T, s secrets) map[string]string {
	t.Helper()
	c := p.Containers[0]
	var replacements []string
	for i, volume := range p.Volumes {
		dir := t.TempDir()
		replacements = append(replacements, c.Mounts[i].Path, dir)
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				write(t, filepath.Join(dir, item.Path), s.get(t, source.Secret.Name, item.Key))
			}
		}
	}
	env := map[string]string{}
	for _, variable := range c.Env {
		switch from := variable.From; {
		case from.Secret != nil:
			env[variable.Name] = s.get(t, from.Secret.Name, from.Secret.Key)
		case from.Resource != nil:
			env[variable.Name] = fmt.Sprint(1 << 30)
		default:
			env[variable.Name] = strings.NewReplacer(replacements...).Replace(variable.Value)
		}
		replacements = append(replacements, "$("+variable.Name+")", env[variable.Name])
	}
	return env
}

// runPods starts a system's services with nothing but their Deployments' arguments and environment, and asks their probes.
// Since they share this machine's network, each port of a container becomes one that the system has reserved.
func runPods(t *testing.T, s *systest.System, objects map[string]object, given secrets) {
	t.Helper()
	given["hookline"] = map[string]string{"database-url": s.Postgres.URL, "admin-key": s.AdminKey, "encryption-keys": s.EncryptionKey}
	given["receivers"] = map[string]string{"ca.crt": s.CA.PEM}
	documented := read(t, root, "docs/settings.md") + "`HOOKLINE_KEY`"
	var probes []string
	for _, p := range s.Services() {
		pod := objects["Deployment/hookline-"+p.Command[1]].Spec.Template.Spec
		c, urls := pod.Containers[0], map[string]string{"ops": p.OpsURL, "api": p.URL}
		p.Command, p.Env = slices.Concat(p.Command[:1], c.Args), nil
		for name, value := range pod.environment(t, given) {
			for _, port := range c.Ports {
				if value == fmt.Sprint(":", port.Number) {
					value = strings.TrimPrefix(urls[port.Name], "http://")
				}
			}
			p.Env = append(p.Env, name+"="+value)
			// The binary ignores a variable that it does not know.
			known := strings.Contains(documented, "`"+name+"`") || strings.Contains(documented, "`"+strings.TrimSuffix(name, "_FILE")+"`")
			require.True(t, known || !strings.HasPrefix(name, "HOOKLINE_"), "%s is no setting", name)
		}
		probes = append(probes, urls[c.Liveness.Get.Port]+c.Liveness.Get.Path, urls[c.Readiness.Get.Port]+c.Readiness.Get.Path)
	}
	require.NoError(t, s.StartAll(t.Context()))
	for _, url := range probes {
		require.NoError(t, systest.NewAPI(t, harness.Client{URL: url}).Do(http.MethodGet, "", nil).Err())
	}
}
