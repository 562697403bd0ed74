// Package terminal prints other people's text so that it cannot move the cursor, recolour or forge a line.
package terminal

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Line escapes all control characters, as JSON would.
func Line(text string) string { return escape(text, "") }

// Block is like [Line], but keeps line ends and tabs.
func Block(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

// Message is like [Block], but indents each line after the first, so that none passes for a message of its own.
func Message(text string) string {
	return strings.ReplaceAll(Block(strings.TrimSpace(text)), "\n", "\n  ")
}

func escape(text, kept string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(kept, r):
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			escaped.WriteRune(r)
		}
		text = text[size:]
	}
	return escaped.String()
}

// Text shows a value on one line. It follows pointers, joins lists, and shows what is absent as "-".
func Text(value any) string {
	v := reflect.Indirect(reflect.ValueOf(value))
	switch {
	case !v.IsValid():
		return "-"
	case v.Kind() == reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			items[i] = Text(v.Index(i).Interface())
		}
		return cmp.Or(strings.Join(items, ","), "-")
	}
	if err, ok := value.(error); ok {
		return Line(err.Error())
	}
	return cmp.Or(Line(fmt.Sprint(v.Interface())), "-")
}

// Printer writes to one stream, and remembers the first error.
type Printer struct {
	out         io.Writer
	interactive bool
	err         error
}

// NewPrinter returns a printer to out.
func NewPrinter(out io.Writer) *Printer {
	file, ok := out.(*os.File)
	return &Printer{out: out, interactive: ok && term.IsTerminal(int(file.Fd()))}
}

// Err returns the first error of writing.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

// Printf passes each argument through [Text], so the format's only verb is %v.
func (p *Printer) Printf(format string, args ...any) {
	p.write(Sprintf(format, args...))
}

// Sprintf is [Printer.Printf] to a string.
func Sprintf(format string, args ...any) string {
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = Text(arg)
	}
	return fmt.Sprintf(format, texts...)
}

// Progress rewrites one line for a person who is watching, and prints nothing for anyone else.
func (p *Printer) Progress(format string, args ...any) {
	if p.interactive {
		p.Printf("\r\x1b[K"+format, args...)
	}
}

// EndProgress clears the line of [Printer.Progress].
func (p *Printer) EndProgress() { p.Progress("") }

// Indented prints text of many lines, each behind indent, so that none passes for a line of ours.
func (p *Printer) Indented(indent, text string) {
	for line := range strings.Lines(Block(text)) {
		p.write(indent + strings.TrimSuffix(line, "\n") + "\n")
	}
}

// Exact gives a program the very bytes, and a person the same with control characters escaped.
func (p *Printer) Exact(content []byte) {
	if p.interactive {
		p.write(Block(string(content)))
	} else {
		p.write(string(content))
	}
}

// Table prints rows in aligned columns.
func (p *Printer) Table(rows [][]any) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // A builder takes every write.
	p.write(table.String())
}
