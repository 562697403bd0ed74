//go:build deploy

package deployment_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// project is docker-compose.yml under a name and on ports of its own. All that it makes is removed when the test ends.
type project struct {
	t    *testing.T
	name string
	// program is Compose with its global flags.
	program, env []string
	// services leaves out those for which there is no image.
	services []string
	// address is by the prefix of the port's variable.
	address map[string]string
	began   time.Time
}

func newProject(t *testing.T) *project {
	t.Helper()
	p := &project{
		t: t, name: "hookline-test-" + strings.ToLower(rand.Text()[:8]), program: []string{"docker", "compose"}, address: map[string]string{},
		began:    time.Now(),
		services: []string{"registry", "fanout", "dispatcher", "receiver", "prometheus", "jaeger"},
		// Docker takes the project's network from these, and the only webhooks are the receiver's.
		env: []string{"HOOKLINE_ALLOW_NETWORKS=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"},
	}
	if _, err := try(command("docker", "compose", "version")); err != nil {
		p.program = []string{"docker-compose"}
	}
	p.program = append(p.program, "--project-name", p.name, "--env-file", "deploy/compose/observability.env",
		"--file", "docker-compose.yml", "--file", "services/e2e/deployment/testdata/compose.yml")

	var ports harness.Ports
	t.Cleanup(ports.Release)
	for _, name := range []string{"API", "NATS", "JAEGER", "PROMETHEUS", "GRAFANA"} {
		address := ports.Reserve()
		p.address[name], p.env = address.String(), append(p.env, fmt.Sprint(name, "_PORT=", address.Port))
	}
	p.prepareReceiver()
	p.findImages()
	t.Cleanup(func() {
		if t.Failed() {
			logs, err := try(p.command("logs", "--no-color", "--tail=30"))
			t.Log(logs, err)
		}
		_, err := try(p.command("down", "--volumes", "--rmi=local", "--timeout=1"))
		assert.NoError(t, err)
	})
	return p
}

func (p *project) prepareReceiver() {
	dir, ca := p.t.TempDir(), catest.New()
	require.NoError(p.t, os.Chmod(dir, 0o755))
	leaf := ca.Issue(catest.Options{Hosts: []string{"receiver"}})
	write(p.t, filepath.Join(dir, "ca.pem"), ca.PEM)
	write(p.t, filepath.Join(dir, "receiver.pem"), leaf.PEM+leaf.KeyPEM)
	build := command("go", "build", "-o", dir, "./services/e2e/deployment/testdata/receiver")
	build.Env = append(build.Env, "CGO_ENABLED=0", "GOOS=linux")
	run(p.t, build)
	p.env = append(p.env, "TEST_FILES="+dir)
}

// findImages takes each image that is here or can be pulled, builds a stand-in for any other, and logs which it was.
func (p *project) findImages() {
	named := regexp.MustCompile(`\$\{(\w+)_IMAGE:-(.+)\}`).FindAllStringSubmatch(read(p.t, root, "docker-compose.yml"), -1)
	for _, match := range named {
		variable, name, image := match[1]+"_IMAGE", strings.ToLower(match[1]), match[2]
		if chosen := os.Getenv(variable); chosen != "" {
			image = chosen
		}
		_, err := try(command("sh", "-c", `docker image inspect "$0" || docker pull "$0"`, image))
		switch {
		case err == nil:
			p.t.Logf("%s: used as it is", image)
			if name == "grafana" {
				p.services = append(p.services, name)
			}
		case name == "grafana":
			p.t.Logf("%s: NOT RUN, since it cannot be pulled and has no stand-in", image)
		default:
			p.t.Logf("%s: a STAND-IN, since it cannot be pulled", image)
			image = p.name + "-standin-" + name
			p.t.Cleanup(func() {
				run(p.t, command("docker", "image", "prune", "--all", "--force", "--filter=label=standin="+image))
			})
			run(p.t, command("deploy/standins/build.sh", name, image))
		}
		p.env = append(p.env, variable+"="+image)
	}
}

func (p *project) step(name string) {
	p.t.Helper()
	p.t.Logf("at %s: %s", time.Since(p.began).Round(time.Second), name)
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := command(slices.Concat(p.program, args)...)
	cmd.Env = append(cmd.Env, p.env...)
	return cmd
}

func (p *project) run(args ...string) string {
	p.t.Helper()
	return run(p.t, p.command(args...))
}

// up starts the services, and waits until every health check passes.
func (p *project) up(flags ...string) {
	p.t.Helper()
	p.run(slices.Concat([]string{"up", "--detach"}, flags, p.services)...)
	p.awaitHealthy("registry", "fanout", "dispatcher", "nats", "postgres")
}

func (p *project) awaitHealthy(services ...string) {
	p.t.Helper()
	for _, service := range services {
		systest.Await(p.t, func() error {
			states := p.inspect(service, "{{.State.Health.Status}}")
			if slices.ContainsFunc(states, func(state string) bool { return state != "healthy" }) {
				return fmt.Errorf("%s is %s", service, states)
			}
			return nil
		})
	}
}

func (p *project) containers(service string) []string {
	p.t.Helper()
	return strings.Fields(run(p.t, command("docker", "ps", "--quiet",
		"--filter=label=com.docker.compose.project="+p.name, "--filter=label=com.docker.compose.service="+service)))
}

// inspect returns a line for each of a service's containers.
func (p *project) inspect(service, format string) []string {
	p.t.Helper()
	return strings.Split(run(p.t, command(append([]string{"docker", "inspect", "--format", format}, p.containers(service)...)...)), "\n")
}

// awaitDelivery waits until the receiver has an event, and verifies its signature.
func (p *project) awaitDelivery(webhook api.Webhook, id string) {
	p.t.Helper()
	var request struct {
		Header http.Header
		Body   []byte
	}
	receiver := p.containers("receiver")[0]
	systest.Await(p.t, func() error {
		for line := range strings.Lines(run(p.t, command("docker", "logs", receiver))) {
			if strings.Contains(line, id) {
				return json.Unmarshal([]byte(line), &request)
			}
		}
		return fmt.Errorf("%s has not arrived", id)
	})
	verify(p.t, webhook, request.Header, request.Body)
}
