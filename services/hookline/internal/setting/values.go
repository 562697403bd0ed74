package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/hookline-dev/hookline/pkg/api"
)

// Func defines a flag whose values go to set. Help shows kind as its type, and shown as its default.
func Func(flags *pflag.FlagSet, name, kind, shown, usage string, set func(string) error) {
	flags.Var(&funcValue{kind: kind, text: shown, set: set}, name, usage)
}

type funcValue struct {
	kind, text string
	set        func(string) error
}

func (v *funcValue) Type() string   { return v.kind }
func (v *funcValue) String() string { return v.text }

func (v *funcValue) Set(text string) error {
	v.text = text
	return v.set(text)
}

// Size defines a flag such as "4GiB". Its default is the target's value.
func Size(flags *pflag.FlagSet, target *int64, name, usage string) {
	shown := ""
	if *target > 0 {
		shown = FormatSize(*target)
	}
	Func(flags, name, "size", shown, usage, func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size > math.MaxInt64 {
			return errors.New(`not a size such as "512MiB" or "4GiB"`)
		}
		*target = int64(size)
		return nil
	})
}

// FormatSize writes a size the way that [Size] reads it.
func FormatSize(size int64) string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(max(size, 0))))
}

// Duration defines a flag such as "90s" or "30d". Its default is the target's value.
func Duration(flags *pflag.FlagSet, target *time.Duration, name, usage string) {
	Func(flags, name, "duration", FormatDuration(*target), usage, func(text string) (err error) {
		*target, err = ParseDuration(text)
		return err
	})
}

// FormatDuration writes a duration the way that [ParseDuration] reads it, and zero as nothing.
func FormatDuration(duration time.Duration) string {
	switch {
	case duration == 0:
		return ""
	case duration%api.Day == 0:
		return fmt.Sprintf("%dd", duration/api.Day)
	default:
		return api.Duration(duration).String()
	}
}

// ParseDuration reads a duration as the API does, and refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	var duration api.Duration
	if duration.UnmarshalText([]byte(text)) != nil || duration < 0 {
		return 0, errors.New(`not a duration such as "90s", "2h" or "30d"`)
	}
	return time.Duration(duration), nil
}

// List defines a flag of words that are separated by commas or spaces. It may be repeated.
func List(flags *pflag.FlagSet, target *[]string, name, usage string) {
	Func(flags, name, "list", "", usage, func(text string) error {
		*target = append(*target, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		return nil
	})
}

// OneOf returns a parser that takes only these words.
func OneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("%q is not one of %q", text, choices)
		}
		return T(text), nil
	}
}

// Choice defines a flag that takes one of a few words. Its default is the target's value.
func Choice[T ~string](flags *pflag.FlagSet, target *T, name, usage string, choices ...T) {
	Func(flags, name, KindOf(choices), string(*target), usage, func(text string) (err error) {
		*target, err = OneOf(choices...)(text)
		return err
	})
}

// KindOf returns the type of a flag that takes these words.
func KindOf[T ~string](choices []T) string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return strings.Join(words, "|")
}

// Choices returns the words that a flag takes, if its type lists them.
func Choices(flag *pflag.Flag) []string {
	if kind := flag.Value.Type(); strings.Contains(kind, "|") {
		return strings.Split(kind, "|")
	}
	return nil
}
