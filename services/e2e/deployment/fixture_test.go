package deployment_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// root is the repository, from where the tests run.
const root = "../../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// command returns a program to run in the repository.
func command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = root, harness.Environment()
	return cmd
}

// try returns a command's standard output, or an error with all that it printed.
func try(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := try(cmd)
	require.NoError(t, err)
	return output
}

const passwordSuffix = "0f8a1c77d2"

func password(user string) string { return user + passwordSuffix }

// passwords returns the variables that deploy/nats/accounts.conf reads.
func passwords() map[string]string {
	variables := map[string]string{}
	for _, user := range []string{"registry", "fanout", "dispatcher", "producer", "operator", "system"} {
		variables["NATS_"+strings.ToUpper(user)+"_PASSWORD"] = password(user)
	}
	return variables
}

func as(user string) nats.Option { return nats.UserInfo(user, password(user)) }

// givePasswords gives the brokers all passwords, and each service its own.
func givePasswords(s *systest.System) {
	for _, broker := range s.Brokers {
		for name, value := range passwords() {
			broker.Env = append(broker.Env, name+"="+value)
		}
	}
	for _, p := range s.Services() {
		user := p.Command[1]
		p.Env = append(p.Env, "HOOKLINE_NATS_URL="+strings.ReplaceAll(s.NATSURL(), "://", "://"+user+":"+password(user)+"@"))
	}
}

// deliverOne is the main job: it publishes an event to a new webhook, verifies what arrives, and finds it in history.
func deliverOne(t *testing.T, tenant systest.API, receiver systest.Receiver) {
	t.Helper()
	webhook := tenant.Webhook(receiver.URL, harness.JSON{"eventTypes": []string{"invoice.paid"}})
	id := tenant.Publish("invoice.paid", `{"amount":1.10}`)
	request := receiver.Await(1)[0]
	require.Equal(t, id, request.ID())
	require.Contains(t, string(request.Body), `"data":{"amount":1.10}`)
	verify(t, webhook, request.Header, request.Body)
	awaitDeliveries(tenant, webhook, "succeeded", 1)
}

func verify(t *testing.T, webhook api.Webhook, header http.Header, body []byte) {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(*webhook.Secret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(body, header))
}

// awaitDeliveries waits until history has exactly this many of a webhook's deliveries in a status.
func awaitDeliveries(tenant systest.API, webhook api.Webhook, status string, count int) []api.Delivery {
	return systest.AwaitGet(tenant, "/v1/deliveries?limit=100&status="+status+"&webhookId="+webhook.ID,
		func(list api.DeliveryList) bool { return len(list.Data) == count }).Data
}

func setPaused(tenant systest.API, webhook api.Webhook, paused bool) {
	tenant.Must(http.MethodPatch, "/v1/webhooks/"+webhook.ID, harness.JSON{"paused": paused})
}
