package main

import (
	"bytes"
	"html/template"
	"os"
)

// bar is one workload's deliveries a second. Outpost is zero if it was not measured.
type bar struct {
	Name              string
	Hookline, Outpost float64
}

const chartSVG = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {{top (len .)}}"
 font-family="system-ui, sans-serif" font-size="13" fill="#1f2937">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-weight="600">Deliveries a second</text>
<rect x="210" y="16" width="12" height="12" fill="#2563eb"/><text x="228" y="26">Hookline</text>
<rect x="300" y="16" width="12" height="12" fill="#9ca3af"/><text x="318" y="26">Outpost</text>
{{range $i, $bar := .}}<g transform="translate(210 {{top $i}})">
<text x="-10" y="20" text-anchor="end">{{.Name}}</text>
<rect width="{{width .Hookline}}" height="15" fill="#2563eb"/><text x="{{width .Hookline}}" dx="6" y="12">{{printf "%.0f" .Hookline}}</text>
{{if .Outpost}}<rect y="17" width="{{width .Outpost}}" height="15" fill="#9ca3af"/>
<text x="{{width .Outpost}}" dx="6" y="29">{{printf "%.0f" .Outpost}}</text>{{end}}
</g>
{{end}}</svg>
`

func writeChart(path string, bars []bar) error {
	var longest float64
	for _, b := range bars {
		longest = max(longest, b.Hookline, b.Outpost)
	}
	var svg bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{
		"top":   func(row int) int { return 44 + 44*row },
		"width": func(rate float64) int { return int(480 * rate / longest) },
	}).Parse(chartSVG)).Execute(&svg, bars)
	if err != nil {
		return err
	}
	return os.WriteFile(path, svg.Bytes(), 0o600)
}
