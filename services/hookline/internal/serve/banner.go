package serve

import (
	"io"
	"os"
	"regexp"
	"strings"
	"text/template"
)

// banner is what dev prints when it is ready.
type banner struct {
	API, NATS, Ops string
	Console        string
	AdminKey       string
	Data           string
	// KeyGiven keeps the key out of the output, since it is the user's own secret.
	KeyGiven bool
	// Findable says that client commands will find this dev by themselves.
	Findable bool
}

var bannerTemplate = template.Must(template.New("").Funcs(template.FuncMap{"program": program}).Parse(`
Hookline is ready. Ctrl-C stops it.

  Console    {{.Console}}
  API        {{.API}}
  NATS       {{.NATS}}
  Metrics    {{.Ops}}/metrics
  Admin key  {{if .KeyGiven}}the one that you set{{else}}{{.AdminKey}}{{end}}
  Data       {{.Data}}
{{if not .Findable}}
In each other terminal, first:

  export HOOKLINE_SERVER={{.API}} HOOKLINE_KEY={{if .KeyGiven}}YOUR_ADMIN_KEY{{else}}{{.AdminKey}}{{end}}
{{end}}
Receive in a second terminal, and publish in a third:

  {{program}} listen
  {{program}} publish membership.created '{"object": {"id": 42}}'

`))

func (b banner) print(out io.Writer) error {
	var text strings.Builder
	if err := bannerTemplate.Execute(&text, b); err != nil {
		return err
	}
	_, err := io.WriteString(out, text.String())
	return err
}

var shellWord = regexp.MustCompile(`^[\w./+-]+$`)

// program returns this binary as it was called, fit to paste into a shell.
func program() string {
	if shellWord.MatchString(os.Args[0]) {
		return os.Args[0]
	}
	return "'" + strings.ReplaceAll(os.Args[0], "'", `'\''`) + "'"
}
