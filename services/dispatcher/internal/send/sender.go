// Package send makes every request that leaves Hookline: deliveries, URL checks and token requests.
// A receiver's failure is a result, never an error.
package send

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"github.com/hookline-dev/hookline/pkg/egress"
	"github.com/hookline-dev/hookline/pkg/keypair"
	"github.com/hookline-dev/hookline/pkg/seal"
)

const (
	maintenanceInterval = time.Second

	maxTokenSources = 1 << 16
)

// Config configures a [Sender]. Only Keyring is required.
type Config struct {
	Keyring *seal.Keyring
	Egress  egress.Policy
	// ProxyURL is an HTTP proxy through which all connections are tunnelled.
	ProxyURL string
	// ExtraCAFile holds authorities to trust besides the system's.
	ExtraCAFile string
	// CertificateFile and KeyFile hold the platform's client certificate, and are read again
	// when they change. Without KeyFile, the key is in CertificateFile.
	CertificateFile, KeyFile string
	// PreviousCertificateFile and PreviousKeyFile hold its fallback. They need not exist yet.
	PreviousCertificateFile, PreviousKeyFile string
	UserAgent                                string
	Log                                      *slog.Logger
}

// Sender holds what outlives an [Endpoint]: connections, tokens and the platform's certificates.
type Sender struct {
	keyring   *seal.Keyring
	userAgent string
	pools     *pools
	tokens    *ttlcache.Cache[tokenKey, *tokenSource]
	platform  *platform

	// lifetime bounds the work that belongs to no one attempt.
	lifetime   context.Context //nolint:containedctx // Ended by Close.
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New reads the configured files. The caller must call [Sender.Close].
func New(cfg Config) (*Sender, error) {
	if cfg.Keyring == nil {
		return nil, errors.New("no encryption keys are set")
	}
	proxy, err := egress.ParseProxy(cfg.ProxyURL)
	if err != nil {
		return nil, err
	}
	roots, err := loadRoots(cfg.ExtraCAFile)
	if err != nil {
		return nil, fmt.Errorf("extra CA file %s: %w", cfg.ExtraCAFile, err)
	}
	platform, err := loadPlatform(cfg, cmp.Or(cfg.Log, slog.Default()))
	if err != nil {
		return nil, err
	}
	s := &Sender{
		keyring:   cfg.Keyring,
		userAgent: cmp.Or(cfg.UserAgent, "Hookline"),
		pools:     newPools(&egress.Dialer{Policy: cfg.Egress, Proxy: proxy}, roots),
		tokens: ttlcache.New(
			ttlcache.WithTTL[tokenKey, *tokenSource](maxTokenLifetime),
			ttlcache.WithCapacity[tokenKey, *tokenSource](maxTokenSources),
		),
		platform: platform,
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())
	s.background.Go(s.maintain)
	return s, nil
}

// loadRoots returns nil, which means the system's roots, when there are no others.
func loadRoots(extraFile string) (*x509.CertPool, error) {
	if extraFile == "" {
		return nil, nil //nolint:nilnil // As crypto/tls reads it.
	}
	text, err := os.ReadFile(extraFile)
	if err != nil {
		return nil, err
	}
	extra, err := keypair.Certificates(string(text))
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, root := range extra {
		roots.AddCert(root)
	}
	return roots, nil
}

func (s *Sender) maintain() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.lifetime.Done():
			return
		case <-ticker.C:
			s.platform.reload()
			s.pools.byIdentity.DeleteExpired()
			s.tokens.DeleteExpired()
		}
	}
}

// CertificateExpiries tells when the platform's certificates expire, by "current" and "previous".
func (s *Sender) CertificateExpiries() map[string]time.Time {
	expiries := map[string]time.Time{}
	current, previous := s.platform.identities()
	if current != nil {
		expiries[certificateCurrent] = current.ExpiresAt()
	}
	if previous != nil {
		expiries[certificatePrevious] = previous.ExpiresAt()
	}
	return expiries
}

// Close releases the connections. Call it after the last attempt has returned.
func (s *Sender) Close() {
	s.stop()
	s.background.Wait()
	s.pools.close()
}
