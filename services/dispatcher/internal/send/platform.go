package send

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"
)

// platform is the operator's client certificate and its fallback.
type platform struct {
	current, previous certificateFiles
	log               *slog.Logger
}

// loadPlatform refuses files that cannot be used. An expired certificate is only logged, since
// a dispatcher that will not start would also stop the webhooks that do not use it.
func loadPlatform(cfg Config, log *slog.Logger) (*platform, error) {
	if cfg.CertificateFile == "" && cfg.KeyFile+cfg.PreviousCertificateFile+cfg.PreviousKeyFile != "" {
		return nil, errors.New("the platform's key or previous certificate is set without its certificate file")
	}
	p := &platform{
		current:  certificateFiles{certificate: cfg.CertificateFile, key: cfg.KeyFile},
		previous: certificateFiles{certificate: cfg.PreviousCertificateFile, key: cfg.PreviousKeyFile, optional: true},
		log:      log,
	}
	for _, files := range p.files() {
		if err := files.read(log); err != nil {
			return nil, fmt.Errorf("platform certificate %s: %w", files.certificate, err)
		}
	}
	return p, nil
}

func (p *platform) files() []*certificateFiles { return []*certificateFiles{&p.previous, &p.current} }

func (p *platform) identities() (current, previous *identity) {
	return p.current.loaded.Load(), p.previous.loaded.Load()
}

// reload keeps what it has while the files are unusable, as when only one of a pair is written yet.
func (p *platform) reload() {
	for _, files := range p.files() {
		complaint := ""
		if err := files.read(p.log); err != nil {
			complaint = err.Error()
		}
		if complaint != "" && complaint != files.complaint {
			p.log.Error("platform certificate not reloaded", "file", files.certificate, "error", complaint)
		}
		files.complaint = complaint
	}
}

// certificateFiles follows the files of one certificate. It compares their contents,
// because renames and swapped links leave no reliable trace in modification times.
type certificateFiles struct {
	certificate, key string
	optional         bool

	loaded    atomic.Pointer[identity]
	contents  [2]string
	complaint string
}

func (f *certificateFiles) read(log *slog.Logger) error {
	if f.certificate == "" {
		return nil
	}
	certificate, certificateErr := os.ReadFile(f.certificate)
	if f.optional && errors.Is(certificateErr, fs.ErrNotExist) {
		f.loaded.Store(nil)
		return nil
	}
	key, keyErr := os.ReadFile(cmp.Or(f.key, f.certificate))
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return err
	}
	contents, old := [2]string{string(certificate), string(key)}, f.loaded.Load()
	if old != nil && contents == f.contents {
		return nil
	}
	id, err := parseIdentity(contents[0], contents[1])
	if err != nil {
		return err
	}
	if err := id.CheckValid(time.Now()); err != nil && !f.optional {
		if old != nil {
			return err
		}
		log.Error("platform certificate is not valid", "file", f.certificate, "error", err)
	}
	f.contents = contents
	f.loaded.Store(id)
	log.Info("platform certificate loaded", "file", f.certificate, "subject", id.Subject(), "expires_at", id.ExpiresAt())
	return nil
}
