package rule

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/hookline-dev/hookline/pkg/wire"
)

// Rule is a webhook's rule, which compiles its filter when it is first needed. It is not safe for concurrent use.
type Rule struct {
	*wire.Rule

	filter cel.Program
	broken error
}

// Trial judges one event by the rules of its tenant and mode. Their filters share one parse of the event and
// one budget, so give it all of the rules in the order of their webhooks' ids, and the verdicts are always the same.
type Trial struct {
	Event *wire.Event

	view  *view
	spent uint64
}

// Judge applies a rule. If its filter fails on the event, the verdict is [Filtered] and failure says why.
func (t *Trial) Judge(r *Rule) (verdict Verdict, failure error) {
	if verdict := screen(r, t.Event); verdict != Match || r.GetFilter() == "" {
		return verdict, nil
	}
	if passed, err := t.filter(r); !passed {
		return Filtered, err
	}
	return Match, nil
}

func (t *Trial) filter(r *Rule) (passed bool, err error) {
	if t.spent >= MaxEventCost {
		return false, errEventCost
	}
	if r.filter == nil && r.broken == nil {
		r.filter, r.broken = compile(r.GetFilter())
	}
	if r.broken != nil {
		return false, r.broken
	}
	if t.view == nil {
		t.view = &view{event: t.Event}
	}
	result, details, err := r.filter.Eval(t.view)
	if t.spent += 1 + uint64(len(r.GetFilter()))/sourceBytesPerStep; details.ActualCost() != nil {
		t.spent += *details.ActualCost()
	}
	switch {
	case errors.As(err, new(interpreter.EvalCancelledError)):
		return false, errFilterCost
	case err != nil:
		return false, errors.New(clip(err.Error()))
	case result.Type() != types.BoolType:
		return false, fmt.Errorf("its result is of type %s, and not true or false", result.Type().TypeName())
	}
	return result == types.True, nil
}
