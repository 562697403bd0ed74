// Package harness runs Hookline as it is shipped: each service, NATS and PostgreSQL as processes on loopback,
// any of which can be killed, paused and started again. Tests use it through package systest.
package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hookline-dev/hookline/pkg/keypair/catest"
	"github.com/hookline-dev/hookline/pkg/pgcluster"
	"github.com/hookline-dev/hookline/pkg/seal"
)

// Service is one of the binary's server commands.
type Service string

// The services.
const (
	Registry   Service = "registry"
	Fanout     Service = "fanout"
	Dispatcher Service = "dispatcher"
)

// Config describes a system. The zero value is one process of each kind, with default settings.
type Config struct {
	Registries, Fanouts, Dispatchers int
	// Brokers above 1 form a cluster, with each stream on all of them.
	Brokers int
	// Partitionable leads the cluster's routes through this process, for [Broker.CutOff].
	Partitionable bool
	// Flags are added to each replica of a service.
	Flags map[Service][]string
	// Env is added to every service, which ignores the HOOKLINE_* variables of flags that it lacks.
	Env []string
	// RetrySpeedup divides every retry wait.
	RetrySpeedup int
	// BrokerConfig is added to each broker's configuration file.
	BrokerConfig string
	// BrokerDomain is the JetStream domain of the brokers and the services.
	BrokerDomain string
	// Durable has PostgreSQL sync to disk, as the brokers always do. A kill -9 loses nothing either way.
	Durable bool
}

// System is one installation, with its files in a temporary directory.
type System struct {
	Artifacts

	Dir                              string
	Registries, Fanouts, Dispatchers []*Process
	Brokers                          []*Broker
	Postgres                         *Postgres
	AdminKey, EncryptionKey          string
	// CA is trusted by the dispatchers, which may reach 127.0.0.0/8.
	CA    *catest.CA
	Ports Ports

	config  Config
	mu      sync.Mutex
	servers []*httptest.Server
	links   []net.Listener
}

// Start returns a system that is ready.
func Start(ctx context.Context, cfg Config) (*System, error) {
	s, err := New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.StartAll(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// New returns a system in which only PostgreSQL is running.
func New(ctx context.Context, cfg Config) (*System, error) {
	artifacts, err := Build()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hookline-e2e-")
	if err != nil {
		return nil, err
	}
	s := &System{
		Artifacts: artifacts, Dir: dir, config: cfg, Postgres: &Postgres{},
		AdminKey: rand.Text() + rand.Text(), EncryptionKey: seal.GenerateKey(), CA: catest.New(),
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *System) prepare(ctx context.Context) error {
	s.Postgres.config = pgcluster.Config{Dir: filepath.Join(s.Dir, "postgres"), Port: s.Ports.Reserve().Port}
	if !s.config.Durable {
		s.Postgres.config.Settings = map[string]string{"fsync": "off", "timezone": "Asia/Kathmandu"}
	}
	if err := s.copyCluster(ctx, s.Postgres.Dir()); err != nil {
		return err
	}
	if err := s.Postgres.Start(ctx); err != nil {
		return err
	}
	if err := s.addBrokers(cmp.Or(s.config.Brokers, 1)); err != nil {
		return err
	}
	for service, count := range map[Service]int{
		Registry: s.config.Registries, Fanout: s.config.Fanouts, Dispatcher: s.config.Dispatchers,
	} {
		for range cmp.Or(count, 1) {
			s.Add(service)
		}
	}
	return os.WriteFile(s.CAFile(), []byte(s.CA.PEM), 0o600)
}

// CAFile returns the path of the CA's certificate.
func (s *System) CAFile() string { return filepath.Join(s.Dir, "ca.pem") }

// Add adds a replica, and does not start it. The harness's own settings are variables, so that any flag wins over them.
func (s *System) Add(service Service) *Process {
	replicas := map[Service]*[]*Process{Registry: &s.Registries, Fanout: &s.Fanouts, Dispatcher: &s.Dispatchers}[service]
	name, ops := fmt.Sprint(service, "-", len(*replicas)), s.Ports.Reserve().String()
	p := &Process{
		Name: name, LogFile: filepath.Join(s.Dir, name+".log"), OpsURL: "http://" + ops, readyPath: "/readyz",
		Command: append([]string{s.Hookline, string(service)}, s.config.Flags[service]...),
		Env:     []string{"HOOKLINE_OPS_LISTEN=" + ops, "HOOKLINE_NATS_URL=" + s.NATSURL(), "HOOKLINE_NATS_DOMAIN=" + s.config.BrokerDomain},
	}
	if len(s.Brokers) > 1 {
		p.Env = append(p.Env, fmt.Sprint("HOOKLINE_STREAM_REPLICAS=", len(s.Brokers)))
	}
	if service != Fanout {
		p.Env = append(p.Env, "HOOKLINE_ENCRYPTION_KEYS="+s.EncryptionKey, "HOOKLINE_ALLOW_NETWORKS=127.0.0.0/8")
	}
	switch service {
	case Registry:
		listen := s.Ports.Reserve().String()
		p.URL = "http://" + listen
		p.Env = append(p.Env, "HOOKLINE_LISTEN="+listen, "HOOKLINE_DATABASE_URL="+s.Postgres.URL, "HOOKLINE_ADMIN_KEY="+s.AdminKey)
	case Dispatcher:
		p.Env = append(p.Env, "HOOKLINE_EXTRA_CA_FILE="+s.CAFile(), fmt.Sprint("HOOKLINE_RETRY_SPEEDUP=", cmp.Or(s.config.RetrySpeedup, 1)))
	case Fanout:
	}
	p.Env = append(p.Env, s.config.Env...)
	*replicas = append(*replicas, p)
	return p
}

// Services returns every replica of every service.
func (s *System) Services() []*Process { return slices.Concat(s.Registries, s.Fanouts, s.Dispatchers) }

func (s *System) brokerProcesses() []*Process {
	processes := make([]*Process, len(s.Brokers))
	for i, broker := range s.Brokers {
		processes[i] = broker.Process
	}
	return processes
}

// Processes returns the services and the brokers.
func (s *System) Processes() []*Process { return slices.Concat(s.Services(), s.brokerProcesses()) }

// StartAll starts the brokers and services that are not running, and waits until all are ready.
// They would start in any order, but this one spares their waits between tries.
func (s *System) StartAll(ctx context.Context) error {
	for _, stage := range [][]*Process{s.brokerProcesses(), s.Registries, s.Services()} {
		if err := StartProcesses(ctx, stage...); err != nil {
			return err
		}
	}
	return nil
}

// StartProcesses starts those that are not running, all at once, and waits until all are ready.
func StartProcesses(ctx context.Context, processes ...*Process) error {
	for _, p := range processes {
		if !p.Running() {
			if err := p.Start(); err != nil {
				return err
			}
		}
	}
	for _, p := range processes {
		if err := p.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Admin returns a client of one registry, with the admin key.
func (s *System) Admin(registry int) Client {
	return Client{URL: s.Registries[registry].URL, Key: s.AdminKey}
}

// Close kills all processes and removes all files. It fails if a process had panicked or met a data race.
func (s *System) Close() error {
	var errs []error
	for _, p := range s.Processes() {
		p.Kill()
		errs = append(errs, crashIn(p))
	}
	s.Postgres.crash(syscall.SIGQUIT)
	for _, server := range s.servers {
		server.CloseClientConnections()
		server.Close()
	}
	for _, link := range s.links {
		_ = link.Close() // Nothing is written to a listener.
	}
	s.Ports.Release()
	return errors.Join(append(errs, os.RemoveAll(s.Dir))...)
}

func crashIn(p *Process) error {
	log := "\n" + p.Log()
	for _, sign := range []string{"\npanic: ", "\nfatal error: ", "\nWARNING: DATA RACE"} {
		if at := strings.Index(log, sign); at >= 0 {
			return fmt.Errorf("%s crashed:%.8000s", p.Name, log[at:])
		}
	}
	return nil
}
