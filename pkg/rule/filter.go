package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // A filter may name a time zone, and the image has none.

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// Limits of a filter's text, which bound the time to compile it.
const (
	MaxFilterBytes        = 1024
	maxNesting            = 32
	maxRegexpInstructions = 500
)

var (
	errFilterCost = fmt.Errorf("it takes more than the limit of %d steps", MaxFilterCost)
	errEventCost  = fmt.Errorf("the tenant's other filters had taken the %d steps that one event may take", MaxEventCost)
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{cel.CrossTypeNumericComparisons(true), cel.ParserRecursionLimit(maxNesting)}
	for name, v := range variables {
		options = append(options, cel.Variable(name, v.kind))
	}
	return cel.NewEnv(options...)
})

// CheckFilter refuses what cannot be a filter, or would be too costly even on a small event. Its error names field.
func CheckFilter(field, filter string) error {
	if len(filter) > MaxFilterBytes {
		return problem.OverLimit(field, "is longer than %d bytes", MaxFilterBytes)
	}
	env, err := environment()
	if err != nil {
		return err
	}
	checked, err := typeCheck(env, filter)
	if err == nil {
		_, err = plan(env, checked)
	}
	if err != nil {
		return problem.Invalid(field, "%s", clip(err.Error()))
	}
	estimate, err := env.EstimateCost(checked, smallEvent{})
	if err == nil && estimate.Max > MaxFilterCost {
		return problem.OverLimit(field, "may cost more than the limit of %d steps, even if an event's lists have only %d entries",
			MaxFilterCost, assumedSize)
	}
	return err
}

func compile(filter string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, err := typeCheck(env, filter)
	if err != nil {
		return nil, err
	}
	return plan(env, checked)
}

func typeCheck(env *cel.Env, filter string) (*cel.Ast, error) {
	checked, issues := env.Compile(filter)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; a filter sees " + variableNames()
		}
		return nil, fmt.Errorf("line %d, column %d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, message)
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("must be true or false, but is of type %s", result)
	}
	return checked, nil
}

func plan(env *cel.Env, checked *cel.Ast) (cel.Program, error) {
	m := &meter{instructions: map[ref.Val]uint64{}}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher()) {
		if err := m.inspect(e); err != nil {
			return nil, err
		}
	}
	return env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostTracking(m), cel.CostLimit(MaxFilterCost), cel.OptimizeRegex(
		&interpreter.RegexOptimization{OverloadID: overloads.Matches, RegexIndex: 1, Factory: m.compileMatch},
		&interpreter.RegexOptimization{OverloadID: overloads.MatchesString, RegexIndex: 1, Factory: m.compileMatch},
	))
}

// inspect refuses a part of a filter whose cost the meter could not bound, and notes the size of a regular expression.
func (m *meter) inspect(e ast.NavigableExpr) error {
	switch {
	case e.Kind() == ast.ListKind && e.AsList().Size() > 1, e.Kind() == ast.MapKind, e.Kind() == ast.StructKind:
		// [x, x] doubles x in one step.
		if !isConstant(e) {
			return errors.New("a map, or a list of several entries, may hold only constants")
		}
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == overloads.Matches:
		args := e.AsCall().Args()
		pattern, ok := args[len(args)-1].AsLiteral().(types.String)
		if !ok {
			return errors.New("the pattern of matches must be a constant")
		}
		count, err := countInstructions(string(pattern))
		m.instructions[pattern] = count
		if m.allInstructions += count; m.allInstructions > maxRegexpInstructions {
			return fmt.Errorf("its patterns, with repetitions written out, may have at most %d parts", maxRegexpInstructions)
		}
		return err
	}
	return nil
}

func isConstant(e ast.NavigableExpr) bool {
	switch e.Kind() {
	case ast.LiteralKind, ast.ListKind, ast.MapKind:
		return !slices.ContainsFunc(e.Children(), func(child ast.NavigableExpr) bool { return !isConstant(child) })
	default:
		return false
	}
}

// clip keeps an error that quotes a filter or an event short and valid.
func clip(s string) string { return strings.ToValidUTF8(s[:min(len(s), 300)], "") }
