// Package devdata is the data directory of `hookline dev`, through which client commands also find it.
package devdata

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

const (
	lockFile    = "lock"
	contactFile = "server.json"

	pollInterval = 20 * time.Millisecond
	// lockPatience outlasts a client's glance at the lock, and the end of a process that was just killed.
	lockPatience = time.Second
	// startPatience is how long a client waits for a dev that is starting.
	startPatience = 30 * time.Second
)

// Contact is how to reach a running dev.
type Contact struct {
	URL      string `json:"url"`
	AdminKey string `json:"adminKey"`
}

// DefaultPath returns the directory that is used when --data is not given.
func DefaultPath() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Abs(filepath.Join(state, "hookline", "dev"))
}

// Dir is a data directory that this process holds.
type Dir struct {
	Path string
	lock *flock.Flock
}

// Open creates the directory if need be, and fails if another dev holds it.
func Open(ctx context.Context, path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if _, err := d.lock.TryLockContext(ctx, pollInterval); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another hookline dev is using %s: stop it, or choose another directory with --data", path)
	} else if err != nil {
		return nil, err
	}
	if err := d.withdraw(); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	return d, nil
}

// Close gives the directory up.
func (d *Dir) Close() error { return errors.Join(d.withdraw(), d.lock.Close()) }

func (d *Dir) withdraw() error { return os.RemoveAll(filepath.Join(d.Path, contactFile)) }

// Secret returns the secret that is kept under name, which the first call generates.
func (d *Dir) Secret(name string, generate func() string) (string, error) {
	path := filepath.Join(d.Path, name)
	secret, err := setting.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		return secret, err
	}
	secret = generate()
	return secret, renameio.WriteFile(path, []byte(secret+"\n"), 0o600)
}

// Announce lets this user's client commands find the server.
func (d *Dir) Announce(contact Contact) error {
	content, err := json.Marshal(contact)
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(d.Path, contactFile), content, 0o600)
}

// Find returns the dev that runs in the default directory, and waits for one that is starting.
// What a killed one left behind is ignored, since its port may by now be a stranger's.
func Find(ctx context.Context) (contact Contact, found bool) {
	path, err := DefaultPath()
	if err != nil {
		return contact, false
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for held(path) {
		if content, err := os.ReadFile(filepath.Join(path, contactFile)); err == nil {
			err := json.Unmarshal(content, &contact)
			return contact, err == nil
		}
		if health.Sleep(ctx, pollInterval) != nil {
			break
		}
	}
	return contact, false
}

func held(path string) bool {
	lock := flock.New(filepath.Join(path, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
