package view

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hookline-dev/hookline/services/registry/internal/activity"
)

// A plot is one unit wide for each step, and plotHeight high. The page stretches it to fit.
const (
	plotHeight = 100
	barGap     = 0.22
	// leastBar keeps one failure among thousands of successes in sight.
	leastBar = 2
)

// plot is a series on a scale.
type plot struct {
	activity.Series

	// top is the value at the upper edge.
	top float64
}

type measure func(activity.Sums) float64

func attempts(s activity.Sums) float64 { return float64(s.Attempts()) }
func events(s activity.Sums) float64   { return float64(s.Events) }
func failures(s activity.Sums) float64 { return float64(s.Failed) }
func latency(s activity.Sums) float64  { return float64(s.Mean()) }

// plotOf returns a plot whose top is a round number, and so is half of it.
func plotOf(series activity.Series, value measure) plot {
	most := 2.0
	for _, step := range series.Steps {
		most = max(most, value(step))
	}
	magnitude := math.Pow(10, math.Floor(math.Log10(most)))
	for _, factor := range []float64{1, 2, 4, 6, 8} {
		if factor*magnitude >= most {
			return plot{series, factor * magnitude}
		}
	}
	return plot{series, 10 * magnitude}
}

func (p plot) viewBox() string { return fmt.Sprintf("0 0 %d %d", len(p.Steps), plotHeight) }

// bars returns the path of a bar for each step.
func (p plot) bars(value measure) string {
	var path strings.Builder
	for i, step := range p.Steps {
		if v := value(step); v > 0 {
			height := max(v/p.top*plotHeight, leastBar)
			fmt.Fprintf(&path, "M%.2f %dv%.1fh%.2fV%dz", float64(i)+barGap/2, plotHeight, -height, 1-barGap, plotHeight)
		}
	}
	return path.String()
}

// line returns the path through the steps that have a value. One that stands alone is a dot.
func (p plot) line(value measure) string {
	var path strings.Builder
	command := "M"
	for i, step := range p.Steps {
		if value(step) == 0 {
			command = "M"
			continue
		}
		fmt.Fprintf(&path, "%s%d.5 %.1fh0", command, i, plotHeight*(1-value(step)/p.top))
		command = "L"
	}
	return path.String()
}

// ticks returns labels for evenly spaced places on the axis of time, from its start to its end.
func (p plot) ticks() []string {
	const gaps = 4
	labels := make([]string, gaps+1)
	for i := range gaps {
		layout := "15:04"
		if p.Step > time.Hour {
			layout = "2 Jan"
		}
		labels[i] = p.At(i * len(p.Steps) / gaps).Format(layout)
	}
	labels[gaps] = "now"
	return labels
}

// tip describes a step.
func (p plot) tip(step int) string {
	s, text := p.Steps[step], p.At(step).Format("2 Jan 15:04 UTC")
	if s.Events > 0 {
		text += "\n" + Count(s.Events, "event", "events")
	}
	text += "\n" + Count(s.Succeeded, "success", "successes") + ", " + Count(s.Failed, "failure", "failures")
	if s.Attempts() > 0 {
		text += "\n" + Span(s.Mean()) + " on average, " + Span(s.Slowest()) + " at most"
	}
	return text
}

func spanOf(nanoseconds float64) string { return Span(time.Duration(nanoseconds)) }

func stepName(step time.Duration) string {
	switch step {
	case time.Minute:
		return "minute"
	case time.Hour:
		return "hour"
	default:
		return fmt.Sprintf("%d hours", step/time.Hour)
	}
}

func outcomes(series activity.Series) string {
	total := series.Total()
	return fmt.Sprintf("%s and %s in the last %s",
		Count(total.Succeeded, "success", "successes"), Count(total.Failed, "failure", "failures"), series.Name)
}
