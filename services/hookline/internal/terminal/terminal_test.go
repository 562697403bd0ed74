package terminal_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/services/hookline/internal/terminal"
)

func TestTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	p := terminal.NewPrinter(&out)
	p.Printf("%v\n", "é\x1b[2J\u009b\u202e\xff\r\nforged")
	p.Table([][]any{{"a\tb", (*string)(nil), []string{"c", "d"}}, {new("%s"), "", 7}})
	p.Indented("> ", "one\r\ntwo\rthree")
	p.Progress("only for a person")
	require.Equal(t, `é\u001b[2J\u009b\u202e\xff\u000d\u000aforged
a\u0009b  -  c,d
%s        -  7
> one
> two\u000dthree
`, out.String())
}

func TestProgramsGetTheExactBytes(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	terminal.NewPrinter(&out).Exact([]byte("\x1b\r\n\xff"))
	require.Equal(t, "\x1b\r\n\xff", out.String())
}

func FuzzLineHasNoControlCharacter(f *testing.F) {
	f.Add("\x1b]0;title\a\xc2")
	f.Fuzz(func(t *testing.T, text string) {
		line := terminal.Line(text)
		require.True(t, utf8.ValidString(line))
		require.False(t, strings.ContainsFunc(line, unicode.IsControl))
	})
}
