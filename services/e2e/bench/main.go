// Command bench measures Hookline as it is shipped. It is producer and HTTPS receiver at once,
// counts unique deliveries at the receiver, and fails on a missing one. It needs Linux.
// docs/performance.md has the method and the current figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
)

type options struct {
	only            *regexp.Regexp
	size            float64
	outpostURL      string
	outpostKey      string
	outpostCAFile   string
	chart, profiles string
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.Func("run", "run only the workloads whose name matches this `regexp`", func(s string) (err error) {
		o.only, err = regexp.Compile(s)
		return err
	})
	flag.Float64Var(&o.size, "size", 1, "multiply every workload's size by this")
	flag.StringVar(&o.outpostURL, "outpost-url", "", "also measure the Outpost at this loopback `URL`")
	flag.StringVar(&o.outpostKey, "outpost-key", "", "Outpost's API `key`")
	flag.StringVar(
		&o.outpostCAFile,
		"outpost-ca-file",
		"",
		"write the receiver's CA to this `file`, the SSL_CERT_FILE of a newly started Outpost",
	)
	flag.StringVar(&o.chart, "chart", "", "write the throughput rows to this SVG `file`")
	flag.StringVar(&o.profiles, "profiles", "", "write each service's CPU and heap profile to this `directory`")
	flag.Parse()

	// The benchmark shares the cores with what it measures, so it spends memory to collect less often.
	debug.SetGCPercent(800)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is one run of the program.
type bench struct {
	options
	ca   *catest.CA
	bars []bar
	// missed names the targets that were not met.
	missed []string
}

type workload struct {
	name string
	run  func(context.Context) error
}

func run(ctx context.Context, o options) error {
	b := &bench{options: o, ca: catest.New()}
	if o.outpostURL != "" {
		if err := errors.Join(checkLoopback(o.outpostURL), os.WriteFile(o.outpostCAFile, []byte(b.ca.PEM), 0o600)); err != nil {
			return err
		}
	}
	for _, w := range append(b.comparisons(), b.scales()...) {
		if !o.only.MatchString(w.name) {
			continue
		}
		fmt.Printf("\n%s\n", w.name)
		if err := w.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if o.chart != "" {
		if err := writeChart(o.chart, b.bars); err != nil {
			return err
		}
	}
	if len(b.missed) > 0 {
		return fmt.Errorf("short of %d targets: %q", len(b.missed), b.missed)
	}
	return nil
}

func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.size)) }

func note(format string, args ...any) { fmt.Printf("       "+format+"\n", args...) }

// check prints a figure beside its target.
func (b *bench) check(met bool, format string, args ...any) {
	line, verdict := fmt.Sprintf(format, args...), "ok"
	if !met {
		b.missed, verdict = append(b.missed, line), "SHORT"
	}
	fmt.Printf(" %5s %s\n", verdict, line)
}
