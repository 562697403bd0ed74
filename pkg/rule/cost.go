package rule

import (
	"errors"
	"regexp"
	"regexp/syntax"

	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// A cost counts steps and not time, so that fan-out after a crash, and history later, come to the same verdict.
const (
	// MaxFilterCost is what one filter may spend on one event.
	MaxFilterCost = 5_000
	// MaxEventCost is what all of a tenant's filters may spend on one event, and so bounds how long it holds its partition.
	MaxEventCost = 25_000

	// sourceBytesPerStep is charged for each filter that runs, and so bounds how many one event can cause to be compiled.
	sourceBytesPerStep = 8
	// timeZoneCost is for loading a zone by its name.
	timeZoneCost = 200
	bytesPerStep = 64
	// regexpWorkPerStep is in bytes of text times instructions of the pattern.
	regexpWorkPerStep = 32
	// assumedSize is that of every list, map and string in an event, when a filter is saved.
	assumedSize = 10
)

// meter prices the calls of one filter. CEL's own prices need the types in advance, and an event's data has none:
// they would count a search through any list, or a comparison of any depth, as one step.
type meter struct {
	// instructions has the size of each regular expression.
	instructions    map[ref.Val]uint64
	allInstructions uint64
}

func (m *meter) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	var steps uint64
	switch function {
	case operators.Equals, operators.NotEquals:
		steps = min(weigh(args[0]), weigh(args[1]))
	case overloads.StartsWith, overloads.EndsWith:
		steps = weigh(args[1])
	case overloads.Matches:
		text, _ := args[0].(types.String)
		steps = m.matchCost(text, args[1])
	case operators.In:
		if steps = weigh(args[0]); args[1].Type() == types.ListType {
			steps += weigh(args[1])
		}
	case operators.Add:
		// A list is not copied, but what joins it is paid for, so that no filter can build one that is huge.
		if steps = weigh(args[1]); args[0].Type() != types.ListType {
			steps += weigh(args[0])
		}
	default:
		for _, arg := range args {
			if text, ok := arg.(types.String); ok {
				steps += weigh(text)
			} else if raw, ok := arg.(types.Bytes); ok {
				steps += weigh(raw)
			}
		}
		if len(args) == 2 && args[0].Type() == types.TimestampType && args[1].Type() == types.StringType {
			steps += timeZoneCost
		}
	}
	return new(max(steps, 1))
}

func (m *meter) matchCost(text types.String, pattern ref.Val) uint64 {
	return uint64(len(text)+1) * m.instructions[pattern] / regexpWorkPerStep
}

// compileMatch makes a match that is over the limit fail at once. CEL charges a call only after making it.
func (m *meter) compileMatch(call interpreter.InterpretableCall, pattern string) (interpreter.InterpretableCall, error) {
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, ok := args[0].(types.String)
		switch {
		case !ok:
			return types.MaybeNoSuchOverloadErr(args[0])
		case m.matchCost(text, args[1]) > MaxFilterCost:
			return types.WrapErr(errFilterCost)
		}
		return types.Bool(expression.MatchString(string(text)))
	}), nil
}

// Parsing such a pattern visits each character of the range, which can take most of a second.
var (
	ignoresCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideRange   = regexp.MustCompile(`-(\\x\{|[^\x00-\x7f])`)
)

func countInstructions(pattern string) (uint64, error) {
	if ignoresCase.MatchString(pattern) && wideRange.MatchString(pattern) {
		return 0, errors.New(`a pattern that ignores case may have only ranges in ASCII; a class such as \p{Greek} can stand for others`)
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return countNode(parsed), nil
}

// countNode estimates without compiling, which for a pattern such as "a{1000}b{1000}…" is the cost to avoid.
func countNode(node *syntax.Regexp) uint64 {
	const boundsPerInstruction = 32 // Of a class such as \pL.
	count := 1 + uint64(len(node.Rune))/boundsPerInstruction
	if node.Op == syntax.OpLiteral {
		count = uint64(len(node.Rune))
	}
	for _, sub := range node.Sub {
		count += countNode(sub) * uint64(max(node.Min, node.Max, 1))
	}
	return count
}

// weigh returns the steps that it takes to look at all of a value.
func weigh(value ref.Val) uint64 {
	switch v := value.(type) {
	case *object:
		return v.weight
	case *array:
		return v.weight
	case types.String:
		return textWeight(len(v))
	case types.Bytes:
		return textWeight(len(v))
	case traits.Iterable:
		// The filter made this one, and has paid for its entries.
		weight := uint64(1)
		for entries := v.Iterator(); entries.HasNext() == types.True && weight <= MaxFilterCost; {
			entry := entries.Next()
			if weight += weigh(entry); value.Type() == types.MapType {
				mapper, _ := value.(traits.Mapper)
				weight += weigh(mapper.Get(entry))
			}
		}
		return weight
	default:
		return 1
	}
}

func textWeight(size int) uint64 { return 1 + uint64(size)/bytesPerStep }

// smallEvent has CEL estimate a filter's cost on an event with little in it.
type smallEvent struct{}

func (smallEvent) EstimateSize(cost.AstNode) *cost.SizeEstimate {
	return &cost.SizeEstimate{Max: assumedSize}
}

func (smallEvent) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}
