package rule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookline-dev/hookline/pkg/problem"
	"github.com/hookline-dev/hookline/pkg/rule"
	"github.com/hookline-dev/hookline/pkg/wire"
)

func filtered(filter string) *rule.Rule {
	return &rule.Rule{Rule: &wire.Rule{Enabled: true, EventTypes: []string{"*"}, Filter: filter}}
}

var order = &wire.Event{
	Id: "id", Type: "order.paid", Scopes: []string{"eu"}, User: &wire.User{Name: new("Zoë")},
	CreatedAt: timestamppb.New(time.Date(2026, 11, 3, 23, 30, 0, 0, time.UTC)),
	Data: []byte(`{"id":9007199254740993, "max":18446744073709551615, "min":-9223372036854775808, "total":10.50, "huge":1e400,
		"twice":1, "twice":2, "none":null, "note":"a\u0000\ud800", "items":[{"sku":"A-1","n":2},{"sku":"B-2","n":0}], "z":{"b":1,"a":2}}`),
}

func TestFilters(t *testing.T) {
	t.Parallel()
	for filter, want := range map[string]bool{
		`data.id == 9007199254740993`:                                     true,
		`data.id == 9007199254740992`:                                     false,
		`data.id > 9007199254740992`:                                      true,
		`data.id in [9007199254740992, 9007199254740994]`:                 false,
		`data.id in [1, 9007199254740993]`:                                true,
		`data.max > 18446744073709551614u && data.max > data.id`:          true,
		`data.min < -9223372036854775807`:                                 true,
		`data.total > 10 && data.total == 10.5 && data.huge > data.max`:   true,
		`data.items[0].n == 2.0 && data.items[0].n in [2.0, 3.0]`:         true,
		`data.twice == 2 && size(data.note) == 3 && data.none == null`:    true,
		`has(data.coupon) && data.coupon == "x"`:                          false,
		`data.items.exists(i, i.sku.matches("^B-\\d+$") && i.n == 0)`:     true,
		`data.items.filter(i, i.n > 0).map(i, i.sku) == ["A-1"]`:          true,
		`data.z == {"a": 2, "b": 1} && {"a": 2, "b": 1} == data.z`:        true,
		`data.z.map(name, name) == ["b", "a"] && "a" in data.z`:           true,
		`event.type.startsWith("order.") && event.data.z.a == 2`:          true,
		`"eu" in event.scopes && !event.testMode && event.id == "id"`:     true,
		`event.user.name == "Zoë" && !has(event.user.email)`:              true,
		`event.createdAt.getDate("Asia/Tokyo") == 4`:                      true,
		"// as a file holds it\r\nevent.orderingKey == '' &&\r\ntrue\r\n": true,
	} {
		require.NoError(t, rule.CheckFilter("filter", filter), filter)
		verdict, failure := (&rule.Trial{Event: order}).Judge(filtered(filter))
		require.NoError(t, failure, filter)
		assert.Equal(t, map[bool]rule.Verdict{true: rule.Match, false: rule.Filtered}[want], verdict, filter)
	}
}

func TestCheckFilterNamesTheCause(t *testing.T) {
	t.Parallel()
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for filter, want := range map[string]string{
		`data.a ==`:                       "line 1, column 10",
		`event.tpye == "a"`:               "a filter sees data, event.createdAt",
		`event.type == 1`:                 "no matching overload",
		`event.type`:                      "must be true or false, but is of type string",
		`data.a.matches("(")`:             "missing closing )",
		`data.a.matches(data.b)`:          "must be a constant",
		`data.a.matches("(ab){900}")`:     "at most 500 parts",
		`data.a.matches("(?i)[b-𞥂]")`:     "ignores case",
		`[data, data] == [data, data]`:    "only constants",
		strings.Repeat("true || ", 200):   "longer than 1024",
		strings.Repeat("(", 500) + "true": "recursion",
		ten + ".all(a, " + ten + ".all(b, " + ten + ".all(c, a + b + c >= 0)))": "limit of 5000 steps",
	} {
		err := rule.CheckFilter("filter", filter)
		require.NotNil(t, problem.From(err), filter)
		assert.Equal(t, "filter", problem.From(err).Field)
		assert.ErrorContains(t, err, want, filter)
	}
}

func TestAFilterThatFailsSkipsTheEventAndSaysWhy(t *testing.T) {
	t.Parallel()
	for filter, want := range map[string]string{
		`data.coupon == "x"`:       "no such key: coupon",
		`data.total > "ten"`:       "no such overload",
		`data.total`:               "of type double",
		`data.id.matches("9")`:     "no such overload",
		`data.id * data.id > 0`:    "overflow",
		`data.items[2].sku == "x"`: "out of bounds",
	} {
		require.NoError(t, rule.CheckFilter("filter", filter), filter)
		verdict, failure := (&rule.Trial{Event: order}).Judge(filtered(filter))
		assert.Equal(t, rule.Filtered, verdict, filter)
		assert.ErrorContains(t, failure, want, filter)
	}
}

var large = &wire.Event{Type: "a", Data: fmt.Appendf(nil, `{"text":%q,"few":[%s0],"deep":{"many":[%s0]}}`,
	strings.Repeat("a", 200<<10), strings.Repeat("0,", 300), strings.Repeat("0,", 100_000))}

// costly filters pass the check, and would take long on the large event.
var costly = []string{
	`data.deep.many.all(n, n == 0)`,
	`data.few.all(a, data.few.all(b, true))`,
	`data.deep == data.deep`,
	`[data.deep] == [data.deep]`,
	`dyn(1) in data.deep.many`,
	`data.few.map(n, data.deep).size() > 0`,
	`data.few.all(n, data.text.size() > 0)`,
	`data.few.all(n, data.text + data.text != "")`,
	`data.few.all(n, data.text < data.text || true)`,
	`data.few.all(n, timestamp(0).getHours("Europe/Paris") == 1)`,
	`data.text.matches("(a?){100}b")`,
}

func TestAFilterStopsAtItsCostLimit(t *testing.T) {
	t.Parallel()
	for _, filter := range costly {
		require.NoError(t, rule.CheckFilter("filter", filter), filter)
		_, failure := (&rule.Trial{Event: large}).Judge(filtered(filter))
		assert.ErrorContains(t, failure, "limit of 5000 steps", filter)
	}
}

func TestATenantsFiltersShareABudgetThatOtherWebhooksDoNotNeed(t *testing.T) {
	t.Parallel()
	trial := &rule.Trial{Event: large}
	for range rule.MaxEventCost / rule.MaxFilterCost {
		_, failure := trial.Judge(filtered(costly[0]))
		require.ErrorContains(t, failure, "limit of 5000 steps")
	}
	_, failure := trial.Judge(filtered(`true`))
	require.ErrorContains(t, failure, "other filters")
	verdict, _ := trial.Judge(filtered(""))
	assert.Equal(t, rule.Match, verdict)

	trial, ordinary := &rule.Trial{Event: order}, filtered(`event.type == "order.paid" && data.z.a > 1 && data.items[0].sku == "A-1"`)
	for range 1000 {
		verdict, failure := trial.Judge(ordinary)
		require.NoError(t, failure)
		require.Equal(t, rule.Match, verdict)
	}
}

// Counting allocations needs the process to itself, so this test is not parallel.
func TestAnEventIsParsedOnceAndOnlyForAFilterThatLooksAtIt(t *testing.T) {
	allocations := func(filter string, webhooks int) float64 {
		r := filtered(filter)
		return testing.AllocsPerRun(2, func() {
			trial := rule.Trial{Event: &wire.Event{Type: "a", Data: many}}
			for range webhooks {
				_, _ = trial.Judge(r)
			}
		})
	}
	parsing := allocations(`has(data.a)`, 1)
	assert.Less(t, allocations(`has(data.a)`, 10), 1.5*parsing)
	assert.Less(t, allocations(`event.type == "a"`, 1), parsing/10)
	assert.Zero(t, allocations("", 10)-allocations("", 0))
}

var many = []byte(`{"a":[` + strings.Repeat(`"text",`, 2000) + `0]}`)

func FuzzFilter(f *testing.F) {
	for _, filter := range costly {
		f.Add(filter)
	}
	f.Fuzz(func(t *testing.T, filter string) {
		if err := rule.CheckFilter("filter", filter); err != nil {
			require.NotNil(t, problem.From(err))
			require.True(t, utf8.ValidString(err.Error()))
			return
		}
		if _, failure := (&rule.Trial{Event: order}).Judge(filtered(filter)); failure != nil {
			require.NotContains(t, failure.Error(), "internal error")
		}
	})
}
