package harness

import (
	"context"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/hookline-dev/hookline/pkg/pgcluster"
)

// Postgres is a system's own cluster. It is not safe for concurrent use.
type Postgres struct {
	// URL is the same after every start.
	URL string

	config  pgcluster.Config
	cluster *pgcluster.Cluster
	paused  []int
}

// Start returns once the server takes connections.
func (p *Postgres) Start(ctx context.Context) error {
	cluster, err := pgcluster.Start(ctx, p.config)
	if err != nil {
		return err
	}
	p.cluster = cluster
	if p.URL == "" {
		p.URL = cluster.URL("postgres")
	}
	return nil
}

// Stop shuts a running server down cleanly.
func (p *Postgres) Stop() error {
	p.Resume()
	cluster := p.cluster
	if p.cluster = nil; cluster == nil {
		return nil
	}
	return cluster.Stop()
}

// Kill is kill -9 of the server's main process. The others follow by themselves.
func (p *Postgres) Kill() { p.crash(syscall.SIGKILL) }

func (p *Postgres) crash(sig syscall.Signal) {
	if p.cluster != nil {
		p.cluster.Process().Signal(sig)
		_ = p.Stop() // It says only that the server crashed.
	}
}

// Pause freezes all of the server's processes, with their connections open.
func (p *Postgres) Pause(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, p.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// The main process goes first, so that the list cannot grow.
	p.pause(p.cluster.Process().Pid())
	rows, _ := conn.Query(ctx, "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()") // CollectRows has the error.
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int])
	p.pause(pids...)
	return err
}

func (p *Postgres) pause(pids ...int) {
	p.paused = append(p.paused, pids...)
	signalAll(pids, syscall.SIGSTOP)
}

// Resume undoes Pause.
func (p *Postgres) Resume() {
	signalAll(p.paused, syscall.SIGCONT)
	p.paused = nil
}

func signalAll(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // It may have ended.
	}
}

// Dir holds the cluster's files.
func (p *Postgres) Dir() string { return p.config.Dir }

// Log returns what the server has printed since its last start.
func (p *Postgres) Log() string {
	log, _ := os.ReadFile(filepath.Join(p.Dir(), "postgres.log")) // One that never started has none.
	return string(log)
}

// Pid returns the id of a running server's main process.
func (p *Postgres) Pid() int { return p.cluster.Process().Pid() }
