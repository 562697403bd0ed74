package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Broker is one nats-server.
type Broker struct {
	*Process

	// StoreDir holds the streams' files.
	StoreDir string

	route *net.TCPAddr
	gate  gate
}

// Wipe makes a stopped broker start empty.
func (b *Broker) Wipe() error { return os.RemoveAll(b.StoreDir) }

func (s *System) addBrokers(count int) error {
	for range count {
		s.Brokers = append(s.Brokers, &Broker{route: s.Ports.Reserve()})
	}
	for i, broker := range s.Brokers {
		name := fmt.Sprint("nats-", i)
		listen, monitor := s.Ports.Reserve(), s.Ports.Reserve()
		file := filepath.Join(s.Dir, name+".conf")
		broker.StoreDir = filepath.Join(s.Dir, name)
		// Streams reserve their full size, so a limit taken from the free disk would refuse them on a small one.
		config := fmt.Sprintf("server_name: %q\nlisten: %q\nhttp: %q\n"+
			"jetstream {store_dir: %q, domain: %q, sync_interval: always, max_file_store: 1TB}\n",
			name, listen, monitor, broker.StoreDir, s.config.BrokerDomain)
		if count > 1 {
			routes, err := s.routesOf(broker)
			if err != nil {
				return err
			}
			config += routes
		}
		if err := os.WriteFile(file, []byte(config+s.config.BrokerConfig), 0o600); err != nil {
			return err
		}
		broker.Process = &Process{
			Name: name, Command: []string{s.NATSServer, "--config", file}, LogFile: filepath.Join(s.Dir, name+".log"),
			URL: "nats://" + listen.String(), OpsURL: "http://" + monitor.String(), readyPath: "/healthz",
		}
	}
	return nil
}

// NATSURL lists all the brokers.
func (s *System) NATSURL() string {
	urls := make([]string, len(s.Brokers))
	for i, broker := range s.Brokers {
		urls[i] = broker.URL
	}
	return strings.Join(urls, ",")
}

// ConnectNATS returns a plain client, as a producer has, which outlasts restarts of the brokers.
func (s *System) ConnectNATS(options ...nats.Option) (*nats.Conn, error) {
	const reconnectWait = 50 * time.Millisecond
	return nats.Connect(s.NATSURL(), append([]nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait)}, options...)...)
}
