package rule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/rule"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func TestCovers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern, eventType string
		want               bool
	}{
		{"membership.created", "membership.created", true},
		{"membership.created", "Membership.created", false},
		{"membership", "membership.created", false},
		{"membership.*", "membership.created", true},
		{"membership.*", "membership.role.changed", true},
		{"membership.*", "membership", false},
		{"membership.*", "memberships.created", false},
		{"*", "ping", true},
		{"*", "hookline.webhook.failing", false},
		{"hookline.*", "hookline.webhook.failing", true},
	} {
		assert.Equal(t, c.want, rule.Covers(c.pattern, c.eventType), "%s on %s", c.pattern, c.eventType)
	}
}

func TestCheckPattern(t *testing.T) {
	t.Parallel()
	for _, good := range []string{"*", "a", "a.b-c_D", "a.*"} {
		require.NoError(t, rule.CheckPattern("eventTypes", good), good)
	}
	for _, bad := range []string{"", "a*", "*.a", "a.*.b", "a..b", ".*", "a.>", "a b"} {
		assert.ErrorContains(t, rule.CheckPattern("eventTypes", bad), "eventTypes", bad)
	}
}

func judge(r *wire.Rule, e *wire.Event) rule.Verdict {
	verdict, _ := (&rule.Trial{Event: e}).Judge(&rule.Rule{Rule: r})
	return verdict
}

func TestJudge(t *testing.T) {
	t.Parallel()
	all := []string{"*"}
	e := &wire.Event{Type: "a.b", Scopes: []string{"eu", "us"}}
	assert.Equal(t, rule.Match, judge(&wire.Rule{Enabled: true, EventTypes: all}, e))
	assert.Equal(t, rule.Match, judge(&wire.Rule{Enabled: true, EventTypes: all, Scopes: []string{"us", "jp"}}, e))
	assert.Equal(t, rule.Off, judge(&wire.Rule{EventTypes: all}, e))
	assert.Equal(t, rule.OtherType, judge(&wire.Rule{Enabled: true, EventTypes: []string{"a.c"}}, e))
	scoped := &wire.Rule{Enabled: true, EventTypes: all, Scopes: []string{"jp"}}
	assert.Equal(t, rule.OtherScope, judge(scoped, e))
	assert.Equal(t, rule.OtherScope, judge(scoped, &wire.Event{Type: "a.b"}))
}
