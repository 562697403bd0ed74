package harness

import (
	"io"
	"net"
	"strings"
	"sync"
)

// link carries one broker's routes to another, unless either is cut off.
type link struct {
	listener net.Listener
	from, to *Broker
}

// gate holds traffic back without closing anything, as a broken network does.
type gate struct{ sync.RWMutex }

// CutOff stops all traffic between the broker and its peers, until heal is called. Its clients still reach it.
func (b *Broker) CutOff() (heal func()) {
	b.gate.Lock()
	return sync.OnceFunc(b.gate.Unlock)
}

func (g *gate) pass() {
	g.RLock()
	defer g.RUnlock()
}

func (l link) serve() {
	for {
		near, err := l.listener.Accept()
		if err != nil {
			return
		}
		far, err := net.DialTCP("tcp", nil, l.to.route)
		if err != nil {
			_ = near.Close() // The broker tries again.
			continue
		}
		go l.carry(near, far)
		go l.carry(far, near)
	}
}

func (l link) carry(dst, src net.Conn) {
	defer dst.Close()
	defer src.Close()
	_, _ = io.Copy(gated{l, dst}, src) // Either end may be killed.
}

type gated struct {
	link
	dst io.Writer
}

func (g gated) Write(p []byte) (int, error) {
	g.from.gate.pass()
	g.to.gate.pass()
	return g.dst.Write(p)
}

// routesOf returns the cluster settings of a broker.
func (s *System) routesOf(from *Broker) (string, error) {
	var routes []string
	for _, to := range s.Brokers {
		if to == from {
			continue
		}
		address := to.route
		if s.config.Partitionable {
			address = s.Ports.Reserve()
			listener, err := net.ListenTCP("tcp", address)
			if err != nil {
				return "", err
			}
			s.links = append(s.links, listener)
			go link{listener, from, to}.serve()
		}
		routes = append(routes, `"nats://`+address.String()+`"`)
	}
	settings := `name: hookline, listen: "` + from.route.String() + `", routes: [` + strings.Join(routes, ", ") + `]`
	if s.config.Partitionable {
		// The brokers would else learn each other's real addresses, and go around the links.
		settings += `, advertise: "` + s.Ports.Reserve().String() + `"`
	}
	return "cluster {" + settings + "}\n", nil
}
