//go:build deploy

package deployment_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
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

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) []alert {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, "deploy/prometheus/alerts.yml")), &file))
	require.Len(t, file.Groups, 1)
	require.NotEmpty(t, file.Groups[0].Rules)
	return file.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(read(t, root, "deploy/grafana/hookline.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

// selectorPattern matches up, or a name with an underscore, and then its labels or the parenthesis of a function.
var selectorPattern = regexp.MustCompile(`\b(up|[a-z]+_\w+)\b(\{[^}]*\}|\()?`)

func selectors(query string) []string {
	return slices.DeleteFunc(selectorPattern.FindAllString(query, -1), func(match string) bool { return strings.HasSuffix(match, "(") })
}

// startServer runs a program until the test ends.
func startServer(t *testing.T, args ...string) {
	t.Helper()
	cli := systest.NewCLI(t)
	cli.Command = args[:1]
	cli.Start(args[1:]...)
}

// series returns how many series a query finds.
func series(t *testing.T, prometheus, query string) (int, error) {
	t.Helper()
	answer, err := harness.Call[struct{ Data struct{ Result []any } }](t.Context(), harness.Client{URL: prometheus},
		http.MethodGet, "/api/v1/query?query="+url.QueryEscape(query), nil)
	return len(answer.Data.Result), err
}

func awaitSeries(t *testing.T, prometheus, query string) {
	t.Helper()
	systest.Await(t, func() error {
		found, err := series(t, prometheus, query)
		if err == nil && found == 0 {
			return fmt.Errorf("nothing matches %s", query)
		}
		return err
	})
}

func TestMonitoringNamesOnlyWhatExists(t *testing.T) {
	t.Parallel()
	client := catest.New().Issue(catest.Options{})
	certificateFile, keyFile := client.Files(t)
	s := systest.Start(t, harness.Config{
		Env: []string{"HOOKLINE_PLATFORM_CERTIFICATE_FILE=" + certificateFile, "HOOKLINE_PLATFORM_KEY_FILE=" + keyFile},
	})
	acme := s.Tenant("acme")
	deliverOne(t, acme, s.Receiver())
	acme.Webhook(s.Receiver().URL, harness.JSON{"auth": harness.JSON{"type": "mtls", "certificate": client.PEM, "privateKey": client.KeyPEM}})

	config := "global: {scrape_interval: 1s}\nscrape_configs:\n"
	for _, p := range s.Services() {
		config += fmt.Sprintf("- {job_name: hookline-%s, static_configs: [{targets: [%q]}]}\n", p.Command[1], strings.TrimPrefix(p.OpsURL, "http://"))
	}
	address := s.Ports.Reserve().String()
	startServer(t, "prometheus", "--config.file", write(t, filepath.Join(s.Dir, "prometheus.yml"), config),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	prometheus := "http://" + address

	queries := dashboardQueries(t)
	for _, query := range queries {
		awaitSeries(t, prometheus, query)
	}
	for _, alert := range alerts(t) {
		queries = append(queries, alert.Expr)
	}
	for _, query := range queries {
		require.NotEmpty(t, selectors(query), query)
		for _, selector := range selectors(query) {
			awaitSeries(t, prometheus, selector)
		}
	}

	page := read(t, root, "docs/operations.md")
	for _, p := range s.Services() {
		metrics, err := p.Ops(t.Context(), "/metrics")
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^# TYPE (hookline_\w+)`).FindAllStringSubmatch(metrics, -1) {
			assert.True(t, strings.Contains(page, "`"+match[1]+"`"), "docs/operations.md lacks %s", match[1]) //nolint:testifylint // Contains would print the page.
		}
	}

	// A real fault makes an alert's condition true, which it was not before.
	notReady := alerts(t)[slices.IndexFunc(alerts(t), func(a alert) bool { return a.Alert == "HooklineNotReady" })].Expr
	found, err := series(t, prometheus, notReady)
	require.NoError(t, err)
	require.Zero(t, found)
	s.Brokers[0].Kill()
	awaitSeries(t, prometheus, "count("+notReady+") == 3")
}

func TestMonitoringAlertsHaveARunbookAndATest(t *testing.T) {
	t.Parallel()
	headings := regexp.MustCompile(`(?m)^#+ \w+$`).FindAllString(read(t, root, "docs/runbook.md"), -1)
	tested := regexp.MustCompile(`alertname="\w+"`).FindAllString(read(t, root, "deploy/prometheus/alerts_test.yml"), -1)
	for _, alert := range alerts(t) {
		assert.Equal(t, "docs/runbook.md#"+strings.ToLower(alert.Alert), alert.Annotations["runbook"])
		assert.Contains(t, headings, "### "+alert.Alert)
		assert.Contains(t, tested, `alertname="`+alert.Alert+`"`)
	}
}
