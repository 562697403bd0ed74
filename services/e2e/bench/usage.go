package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/hookline-dev/hookline/services/e2e/harness"
)

// cpu is the time that each process has used, by name.
type cpu map[string]time.Duration

// cpu reads what it can: a process that has just ended counts in its parent.
func (h *hookline) cpu() cpu {
	names := map[int]string{os.Getpid(): "benchmark", h.Postgres.Pid(): "postgres"}
	for _, p := range h.Processes() {
		names[p.Pid()] = p.Name
	}
	const tick = 10 * time.Millisecond
	used := cpu{}
	all, _ := procfs.AllProcs()
	for _, p := range all {
		switch stat, err := p.Stat(); {
		case err != nil:
		case p.PID == h.Postgres.Pid() || stat.PPID == h.Postgres.Pid():
			used["postgres"] += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		case names[p.PID] != "":
			used[names[p.PID]] += time.Duration(stat.UTime+stat.STime) * tick
		}
	}
	return used
}

func (c cpu) since(before cpu) cpu {
	for name := range c {
		c[name] -= before[name]
	}
	return c
}

func (c cpu) per(deliveries int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, fmt.Sprintf("%s %.0f", name, float64(c[name].Microseconds())/float64(deliveries)))
	}
	return "µs of CPU a delivery: " + strings.Join(parts, ", ")
}

// footprint is a process's resident memory, in MB, and its open files.
type footprint struct {
	now, peak, files int
	// each has the peaks one by one, and how much of them is the program's file, which all share.
	each string
}

func footprintOf(processes ...*harness.Process) (sum footprint, err error) {
	for _, process := range processes {
		p, err := procfs.NewProc(process.Pid())
		if err != nil {
			return sum, err
		}
		status, err := p.NewStatus()
		if err != nil {
			return sum, err
		}
		files, err := p.FileDescriptorsLen()
		if err != nil {
			return sum, err
		}
		sum.now, sum.peak, sum.files = sum.now+int(status.VmRSS/1e6), sum.peak+int(status.VmHWM/1e6), sum.files+files
		sum.each += fmt.Sprintf("%s %d (%d shared) ", process.Name, status.VmHWM/1e6, status.RssFile/1e6)
	}
	return sum, nil
}

// metricSum adds up a counter over its labels.
func metricSum(ctx context.Context, p *harness.Process, name string) (sum float64, err error) {
	text, err := p.Ops(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	for _, m := range families[name].GetMetric() {
		sum += m.GetCounter().GetValue()
	}
	return sum, err
}
