// Package broker is the NATS server that `hookline dev` embeds.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	readyTimeout = 30 * time.Second
	// maxStore is far past any disk: streams reserve their full size, so the default would refuse them on a small one.
	maxStore = 1 << 50
)

// Broker is a running server that syncs each message to disk before it acknowledges it.
type Broker struct{ server *server.Server }

// Start returns once the server takes connections.
func Start(address *net.TCPAddr, dir string, log *slog.Logger) (*Broker, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: "hookline-dev", Host: address.IP.String(), Port: cmp.Or(address.Port, server.RANDOM_PORT), NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true, JetStreamMaxStore: maxStore,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	fatal := make(chan error, 1)
	s.SetLogger(logger{log, fatal}, false, false)
	b := &Broker{s}
	s.Start()
	select {
	case err = <-fatal:
	default:
		if s.ReadyForConnections(readyTimeout) {
			return b, nil
		}
		err = errors.New("it did not become ready")
	}
	b.Stop()
	return nil, fmt.Errorf("start NATS: %w", err)
}

// URL is where clients connect.
func (b *Broker) URL() string { return b.server.ClientURL() }

// Stop returns once the server has closed its files.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger passes the server's log on, a level lower where it needs nothing of the user: its warnings
// are of things like rebuilding an index after kill -9. It tells of a failed start only through Fatalf.
type logger struct {
	log   *slog.Logger
	fatal chan<- error
}

func (l logger) Tracef(string, ...any)              {}
func (l logger) Debugf(string, ...any)              {}
func (l logger) Noticef(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l logger) Warnf(format string, args ...any)   { l.log.Info(fmt.Sprintf(format, args...)) }
func (l logger) Errorf(format string, args ...any)  { l.log.Error(fmt.Sprintf(format, args...)) }

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
		l.Errorf(format, args...)
	}
}
