package e2e_test

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// awaitCommand runs a command until its output has a match of pattern, and returns the match with its groups.
func awaitCommand(t *testing.T, cli systest.CLI, pattern string, args ...string) (match []string) {
	t.Helper()
	systest.Await(t, func() error {
		result := cli.Try(args...)
		if match = regexp.MustCompile(pattern).FindStringSubmatch(result.Stdout); match == nil {
			return errors.New("no " + pattern + " in:\n" + result.Stdout + result.Stderr)
		}
		return nil
	})
	return match
}

func TestAnOperatorFindsALostWebhookInOneCommandAndMendsItInOneMore(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{RetrySpeedup: 100})
	cli, receiver, acme := s.CLI(), s.Receiver(), s.Tenant("acme")
	receiver.Answer(func(w http.ResponseWriter, _ harness.Request) {
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "down\x1b[2J\nSUCCEEDED")
	})
	hook := acme.Webhook(receiver.URL, harness.JSON{"retry": harness.JSON{"waits": []string{"1s"}}})
	acme.Webhook(receiver.URL+"/other", harness.JSON{"eventTypes": []string{"other.type"}})
	tail := cli.Start("tail", "--failed")
	tail.AwaitOutput("Following")

	ids := []string{acme.Publish("a.b", "{}"), acme.Publish("a.b", "{}"), acme.Publish("a.b", "{}")}
	for _, id := range ids {
		tail.AwaitOutput(`acme/live  a.b  event ` + id + `.* #2  502 Bad Gateway .* dead\n`)
	}
	require.NoError(t, tail.Stop())
	story := cli.Run("trace", ids[0])
	require.Regexp(t, `(?s)acme, live.*\nDEAD  `+receiver.URL+`\n.*#1 .*502.*#2 .*502.*"down.*\nSKIPPED  \S+/other\n.*type: `, story)
	require.NotContains(t, story, "\x1b")
	require.NotContains(t, story, "\nSUCCEEDED")
	require.Equal(t, 3, strings.Count(cli.Run("deliveries", "list", "--status=dead", "--webhook", hook.ID), "502 Bad Gateway"))

	receiver.Answer(nil)
	mend := strings.Fields(regexp.MustCompile(`To send it again: hookline (.*)`).FindStringSubmatch(story)[1])
	cli.Run(mend...)
	awaitCommand(t, cli, `(?s)\nSUCCEEDED .*#1 of replay 1 .*200 OK`, "trace", ids[0])
	require.Regexp(t, `attempts\[2\].statusCode +200\n`, cli.Run("deliveries", "get", mend[2]))

	require.Equal(t, "Replayed 2 of 2, skipped 0.\n", cli.Run("webhooks", "replay", hook.ID, "--since=1h"))
	for _, id := range ids {
		awaitCommand(t, cli, `\nSUCCEEDED `, "trace", id)
	}

	cli.Run("webhooks", "pause", hook.ID)
	held := acme.Publish("a.b", "{}")
	awaitCommand(t, cli, "hookline webhooks resume "+hook.ID, "trace", held)
	require.Equal(t, "Cancelled 1.\n", cli.Run("deliveries", "cancel", "--event", held))
	awaitCommand(t, cli, `\nCANCELLED `, "trace", held)

	replay := cli.Start("webhooks", "replay", hook.ID, "--since=1h", "--status=cancelled")
	replay.AwaitOutput("paused: hookline webhooks resume " + hook.ID)
	cli.Run("webhooks", "resume", hook.ID)
	replay.AwaitOutput("Replayed 1 of 1")
	requireExit(t, cli.Try("trace", mend[2]), 2, "not an event's id")
}

func TestCLIShowsDeadLettersAndTheSystemsStatus(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	cli, nats := s.CLI(), s.NATS()
	awaitCommand(t, cli, `(?s)fanout +healthy +1 .*EVENTS.*4GiB.*All is well`, "status")

	const garbage = "\xff\x00not JSON"
	nats.Send("hookline.events.acme.live.a.b", garbage)
	id := awaitCommand(t, cli, `\n(\S+) .* unreadable `, "dead-letters", "list")[1]
	require.Equal(t, garbage, cli.Run("dead-letters", "body", id))
	require.Regexp(t, `kind +unreadable\n`, cli.Run("dead-letters", "get", id))
	require.Contains(t, cli.Try("dead-letters", "replay", id).Stderr, "would be refused again")
	awaitCommand(t, cli, "To do: .*`hookline dead-letters list`", "status")
	cli.Run("dead-letters", "discard", id)
	requireExit(t, cli.Try("dead-letters", "get", id), 3, "not_found")

	nats.Send("hookline.events.late.live.a.b", `{"data":{}}`)
	awaitCommand(t, cli, ` unreadable .*late`, "dead-letters", "list", "--kind=unreadable")
	receiver := s.Receiver()
	s.Tenant("late").Webhook(receiver.URL)
	job := runJSON[api.Replay](t, cli, "dead-letters", "replay", "--all", "--detach")
	require.Equal(t, "Replayed 1 of 1, skipped 0.\n", cli.Run("replays", "wait", job.ID))
	require.Regexp(t, `status +done\n`, cli.Run("replays", "get", job.ID))
	receiver.Await(1)
	cli.Run("replays", "stop", job.ID)

	require.NoError(t, s.Fanouts[0].Stop())
	awaitCommand(t, cli, `(?s)fanout +FAILING +0 .*Problem: .*To do: `, "status")
	requireExit(t, cli.Try("status", "--json"), 1, "not healthy")
}
