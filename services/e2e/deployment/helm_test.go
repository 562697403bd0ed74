//go:build deploy

package deployment_test

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

const chart = "deploy/helm/hookline"

var (
	withImage      = []string{"--set=image.repository=example.com/hookline,image.tag=v1"}
	withEverything = []string{
		"--values=services/e2e/deployment/testdata/everything.yaml",
		"--set-file=monitoring.alerts=deploy/prometheus/alerts.yml,monitoring.dashboard=deploy/grafana/hookline.json",
	}
)

func helm(args ...string) (string, error) {
	return try(command(slices.Concat([]string{"helm"}, args, []string{"--kube-version=1.30.0"}, withImage)...))
}

// decodeStrictly runs deploy/tools/kubernetes.
func decodeStrictly(manifests string) error {
	cmd := command("kubernetes")
	cmd.Stdin = strings.NewReader(manifests)
	_, err := try(cmd)
	return err
}

// render lints the chart with some values, and returns its objects by kind and name.
func render(t *testing.T, values ...string) map[string]object {
	t.Helper()
	_, err := helm(append([]string{"lint", "--strict", chart}, values...)...)
	require.NoError(t, err)
	manifests, err := helm(append([]string{"template", "hookline", chart}, values...)...)
	require.NoError(t, err)
	require.NoError(t, decodeStrictly(manifests))

	objects := map[string]object{}
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return objects
		}
		require.NoError(t, err)
		objects[o.Kind+"/"+o.Metadata.Name] = o
	}
}

func TestHelmRendersEveryOption(t *testing.T) {
	t.Parallel()
	wanted := []string{
		"ServiceAccount/hookline", "Service/hookline", "Ingress/hookline",
		"Service/hookline-metrics", "ServiceMonitor/hookline", "PrometheusRule/hookline", "ConfigMap/hookline",
	}
	objects := render(t, withEverything...)
	for _, service := range []string{"registry", "fanout", "dispatcher"} {
		for _, kind := range []string{"Deployment", "PodDisruptionBudget", "HorizontalPodAutoscaler", "NetworkPolicy"} {
			wanted = append(wanted, kind+"/hookline-"+service)
		}
		deployment := objects["Deployment/hookline-"+service].Spec
		assert.Nil(t, deployment.Replicas, "an upgrade would undo the autoscaler's work")
		assert.Greater(t, deployment.Template.Spec.GracePeriod, 45)
	}
	assert.ElementsMatch(t, wanted, slices.Collect(maps.Keys(objects)))
	assert.JSONEq(t, read(t, root, "deploy/grafana/hookline.json"), objects["ConfigMap/hookline"].Data["hookline.json"])
}

func TestHelmKeepsDispatchersOffPrivateNetworks(t *testing.T) {
	t.Parallel()
	direct, err := helm("template", chart, "--show-only=templates/networkpolicies.yaml", "--set=networkPolicy.enabled=true,allowNetworks={10.1.0.0/16}")
	require.NoError(t, err)
	require.NoError(t, decodeStrictly(direct))
	assert.Equal(t, 1, strings.Count(direct, "0.0.0.0/0"), "only dispatchers reach the internet")
	assert.Contains(t, direct, "10.1.0.0/16")

	proxied, err := helm(append([]string{"template", chart, "--show-only=templates/networkpolicies.yaml"}, withEverything...)...)
	require.NoError(t, err)
	assert.NotContains(t, proxied, "0.0.0.0/0")
}

func TestHelmRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"dispatcher.replica=3":                              "replica",
		"dispatcher.replicas=5":                             "only 4 can get work",
		"fanout.autoscaling.enabled=true,nats.partitions=3": "only 3 can get work",
		"nats.servers={nats://user:password@nats}":          "servers",
		"nats.auth=certificate":                             "nats.certificateSecret is required",
		"allowNetworks={intranet}":                          "allowNetworks",
		"ingress.enabled=true":                              "ingress.host is required",
		"networkPolicy.enabled=true,outbound.proxySecret=p": "proxyEgress",
	} {
		_, err := helm("template", chart, "--set="+values)
		_, printed, _ := strings.Cut(err.Error(), "\n")
		assert.Contains(t, printed, cause, values)
	}
}

func TestHelmCheckCatchesMistakes(t *testing.T) {
	t.Parallel()
	manifests, err := helm("template", chart)
	require.NoError(t, err)
	require.ErrorContains(t, decodeStrictly(strings.Replace(manifests, "livenessProbe", "livelinessProbe", 1)), "unknown field")
	require.ErrorContains(t, decodeStrictly(strings.Replace(manifests, "drop: [ALL]", "drop: []", 1)), "is not restricted")
}

func TestHelmDefaultsRun(t *testing.T) {
	t.Parallel()
	s := systest.New(t, harness.Config{Brokers: 3, BrokerConfig: read(t, root, "deploy/nats/accounts.conf")})
	givePasswords(s)
	objects := render(t, "--set=nats.servers={"+s.NATSURL()+"},allowNetworks={127.0.0.0/8},outbound.extraCASecret=receivers")
	runPods(t, s, objects, secrets{"hookline-nats": passwords()})
	deliverOne(t, s.Tenant("acme"), s.Receiver())

	stream, err := s.NATS(as("operator")).Stream(t.Context(), "HOOKLINE_EVENTS")
	require.NoError(t, err)
	assert.Equal(t, 3, stream.CachedInfo().Config.Replicas)
	assert.Empty(t, objects["Deployment/hookline-fanout"].Spec.Template.Spec.Volumes, "fan-out needs no key")

	// As kubectl exec would.
	cli := systest.NewCLI(t, append(s.Registries[0].Env, "HOOKLINE_SERVER="+s.Registries[0].URL)...)
	assert.Contains(t, cli.Run("tenants", "list"), "acme")
	assert.Contains(t, cli.Run("reseal"), "Resealed")
}

func TestHelmEveryOptionRuns(t *testing.T) {
	t.Parallel()
	ca := catest.New()
	tlsConfig, client := mutualTLS(t, ca)
	s := systest.New(t, harness.Config{BrokerDomain: "hub", BrokerConfig: tlsConfig})
	pair := map[string]string{"tls.crt": client.PEM, "tls.key": client.KeyPEM}
	runPods(t, s, render(t, append(withEverything, "--set=nats.servers={"+s.NATSURL()+"}")...), secrets{
		"nats-ca": {"ca.crt": ca.PEM}, "nats-client": pair, "platform": pair, "previous-platform": pair,
		"proxy": {"url": "http://" + s.Ports.Reserve().String()},
	})

	// The tenant is made by its first use, and the check of its URL goes to the proxy, which is not there.
	answer := systest.NewAPI(t, s.Admin(0).As("acme", false)).Do(http.MethodPost, "/v1/webhooks",
		harness.JSON{"url": s.Receiver().URL, "eventTypes": []string{"*"}, "checkUrl": true})
	assert.Equal(t, http.StatusUnprocessableEntity, answer.Status)
	assert.Contains(t, string(answer.Body), "proxy")
	metrics, err := s.Dispatchers[0].Ops(t.Context(), "/metrics")
	require.NoError(t, err)
	assert.Contains(t, metrics, `certificate="previous"`)
}

func TestHelmMountsEachServicesOwnCredentials(t *testing.T) {
	t.Parallel()
	objects := render(t, "--set=nats.auth=credentials")
	for _, service := range []string{"registry", "fanout", "dispatcher"} {
		pod := objects["Deployment/hookline-"+service].Spec.Template.Spec
		env := pod.environment(t, secrets{
			"hookline":      {"database-url": "-", "admin-key": "-", "encryption-keys": "-"},
			"hookline-nats": {service + ".creds": "of " + service},
		})
		assert.Equal(t, "of "+service, read(t, env["HOOKLINE_NATS_CREDENTIALS_FILE"]))
		assert.Equal(t, "nats://nats:4222", env["HOOKLINE_NATS_URL"])
	}
}
