package setting

import (
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:embed page.md.tmpl
var pageTemplate string

// row is one flag, of all the commands that take it.
type row struct {
	Name, Variable, Kind, Usage string
	Secret                      bool
	Commands                    []string
	defaults                    []string
}

// Default names the commands only where they differ.
func (r *row) Default() string {
	byValue := map[string][]string{}
	for i, value := range r.defaults {
		byValue[value] = append(byValue[value], r.Commands[i])
	}
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		switch {
		case slices.Contains([]string{"", "0", "false"}, value):
		case len(byValue) == 1:
			parts = append(parts, "`"+value+"`")
		default:
			parts = append(parts, fmt.Sprintf("`%s` (%s)", value, strings.Join(byValue[value], ", ")))
		}
	}
	return strings.Join(parts, "; ")
}

// WritePage writes the Markdown reference of the commands' flags.
func WritePage(out io.Writer, commands []*cobra.Command) error {
	rows := map[string]*row{}
	for _, cmd := range commands {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden || isSecretFile(cmd.Flags(), flag) {
				return
			}
			r := rows[flag.Name]
			if r == nil {
				kind, usage := pflag.UnquoteUsage(flag)
				r = &row{
					Name: flag.Name, Variable: Variable(flag.Name), Secret: isSecret(flag),
					Kind: strings.ReplaceAll(kind, "|", `\|`), Usage: strings.ToUpper(usage[:1]) + usage[1:],
				}
				rows[flag.Name] = r
			}
			r.Commands, r.defaults = append(r.Commands, cmd.Name()), append(r.defaults, flag.DefValue)
		})
	}
	page, err := template.New("").Funcs(template.FuncMap{"join": strings.Join}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return page.Execute(out, rows)
}
