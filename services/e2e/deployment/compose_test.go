//go:build deploy

package deployment_test

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

const receiverURL = "https://receiver:8443/"

// The steps share one project, and each needs those before it.
func TestCompose(t *testing.T) {
	p := newProject(t)
	p.step("up")
	p.up("--build")
	checkImage(p)
	checkSecrets(p)
	for _, service := range []string{"registry", "nats", "postgres", "prometheus", "jaeger"} {
		bound := p.inspect(service, "{{range .HostConfig.PortBindings}}{{range .}}[{{.HostIp}}]{{end}}{{end}}")[0]
		assert.Empty(t, strings.ReplaceAll(bound, "[127.0.0.1]", ""), service)
	}

	p.step("deliver")
	admin := systest.NewAPI(t, harness.Client{URL: "http://" + p.address["API"], Key: p.secret("admin-key")})
	acme := admin.Tenant("acme")
	webhook, traced := acme.Webhook(receiverURL), newTraceID()
	p.awaitDelivery(webhook, acme.WithHeader("traceparent", traced.parent()).Publish("a.b", "{}"))
	p.awaitDelivery(webhook, publishOverNATS(p))
	awaitDeliveries(acme, webhook, "succeeded", 2)
	assert.Contains(t, p.run("exec", "-T", "registry", "hookline", "tenants", "list"), "acme")

	p.step("scale")
	p.up("--scale", "dispatcher=3")
	systest.AwaitGet(admin, "/v1/status", func(status api.SystemStatus) bool {
		return status.Healthy && status.Stages[1].Name == "dispatcher" && status.Stages[1].Replicas == 3
	})
	for i := range 2 * bus.DefaultPartitions {
		tenant := admin.Tenant(fmt.Sprint("tenant-", i))
		p.awaitDelivery(tenant.Webhook(receiverURL), tenant.Publish("a.b", "{}"))
	}

	p.step("observe")
	prometheus := "http://" + p.address["PROMETHEUS"]
	awaitSeries(t, prometheus, `count(count by (job) (hookline_ready == 1)) == 3`)
	awaitSeries(t, prometheus, `count(hookline_attempts_total{job="hookline-dispatcher",outcome="succeeded"} > 0) == 3`)
	assert.Contains(t, string(systest.NewAPI(t, harness.Client{URL: prometheus}).Do(http.MethodGet, "/api/v1/rules", nil).Body), alerts(t)[0].Alert)
	awaitAttempts(t, "http://"+p.address["JAEGER"], traced, "registry fanout dispatcher "+webhook.ID+" #1 200")

	p.step("down, and up with the data")
	setPaused(acme, webhook, true)
	pending := acme.Publish("a.b", "{}")
	p.run("down")
	p.services = []string{"registry", "fanout", "dispatcher", "receiver"}
	p.up()
	setPaused(acme, webhook, false)
	p.awaitDelivery(webhook, pending)
	awaitDeliveries(acme, webhook, "succeeded", 3)

	p.step("back up, lose the volumes, and restore")
	backUpAndRestore(p)
	p.awaitDelivery(webhook, acme.Publish("a.b", "{}"))
	awaitDeliveries(acme, webhook, "succeeded", 4)
}

func (p *project) secret(name string) string {
	p.t.Helper()
	return p.run("run", "--rm", "-T", "secrets", "cat", "/secrets/"+name)
}

// checkImage shows that the image is one static binary and the root certificates, and does not run as root.
func checkImage(p *project) {
	t := p.t
	assert.Equal(t, "65532:65532", run(t, command("docker", "inspect", "--format={{.Config.User}}", p.inspect("registry", "{{.Image}}")[0])))
	exported, err := command("docker", "export", p.containers("registry")[0]).Output()
	require.NoError(t, err)
	files, archive := map[string][]byte{}, tar.NewReader(bytes.NewReader(exported))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if header.Size > 0 {
			files[header.Name], err = io.ReadAll(archive)
			require.NoError(t, err)
		}
	}
	assert.Equal(t, 2, len(files)) //nolint:testifylint // Len would print the files.
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"]))
	binary, err := elf.NewFile(bytes.NewReader(files["usr/local/bin/hookline"]))
	require.NoError(t, err)
	assert.Nil(t, binary.Section(".interp"))
}

// checkSecrets shows that a service can read no other's secrets, and that none is in a log or in a container's settings.
func checkSecrets(p *project) {
	t := p.t
	for service, file := range map[string]string{"fanout": "encryption-keys", "dispatcher": "admin-key", "registry": "nats-passwords"} {
		_, err := try(command("docker", "exec", p.containers(service)[0], "hookline", "status", "--key-file=/secrets/"+file))
		require.ErrorContains(t, err, "permission denied")
	}
	shown := p.run("logs") + fmt.Sprint(p.inspect("registry", "{{json .}}"), p.inspect("nats", "{{json .}}"), p.inspect("postgres", "{{json .}}"))
	generated := regexp.MustCompile(`p[0-9a-f]{48}|[\w+/]{43}=`).FindAllString(p.run("run", "--rm", "-T", "secrets", "sh", "-c", "cat /secrets/*"), -1)
	require.NotEmpty(t, generated)
	for _, secret := range generated {
		assert.NotContains(t, shown, secret)
	}
}

func publishOverNATS(p *project) (id string) {
	_, err := nats.Connect(p.address["NATS"])
	require.ErrorIs(p.t, err, nats.ErrAuthorization)
	password := regexp.MustCompile(`NATS_PRODUCER_PASSWORD=(\w+)`).FindStringSubmatch(p.secret("nats-passwords"))[1]
	conn, err := nats.Connect(p.address["NATS"], nats.UserInfo("producer", password))
	require.NoError(p.t, err)
	defer conn.Close()
	id = "0b9c1a52-6f0e-4d0c-9d3b-7c2f5a8e4e11"
	_, err = conn.Request("hookline.events.acme.live.a.b", []byte(`{"id":"`+id+`","data":{}}`), harness.Patience)
	require.NoError(p.t, err)
	return id
}

// backUpAndRestore follows docs/operations.md.
func backUpAndRestore(p *project) {
	save := func(args ...string) []byte {
		output, err := p.command(args...).Output()
		require.NoError(p.t, err)
		return output
	}
	load := func(input []byte, args ...string) {
		cmd := p.command(args...)
		cmd.Stdin = bytes.NewReader(input)
		run(p.t, cmd)
	}
	keys := save("run", "--rm", "-T", "secrets", "tar", "-C", "/secrets", "-c", ".")
	dump := save("exec", "-T", "postgres", "pg_dump", "--username=hookline", "--format=custom")
	p.run("down", "--volumes")

	load(keys, "run", "--rm", "-T", "secrets", "tar", "-C", "/secrets", "-x")
	p.run("up", "--detach", "postgres")
	p.awaitHealthy("postgres")
	load(dump, "exec", "-T", "postgres", "pg_restore", "--username=hookline", "--dbname=hookline", "--exit-on-error")
	p.up()
}
