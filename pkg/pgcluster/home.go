package pgcluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/hookline-dev/hookline/pkg/child"
	"github.com/hookline-dev/hookline/pkg/health"
)

// The files in a cluster's directory.
const (
	lockFile     = "lock"
	logFile      = "postgres.log"
	passwordFile = "password"
	dataDir      = "data"
	newDataDir   = "data.new"
	pidFile      = dataDir + "/postmaster.pid"
)

// ErrInUse means that another process runs the cluster in that directory.
var ErrInUse = errors.New("the PostgreSQL directory is in use")

// home is a cluster's directory, held against other processes.
type home struct {
	dir string
	// owner is locked for as long as this process runs the cluster.
	owner *flock.Flock
	// handle is the open directory. Every PostgreSQL process inherits it, so its lock lasts until the
	// last of them has ended. That tells more than a process id, which may be a zombie's or a stranger's.
	handle *os.File
	// account is who PostgreSQL runs as, since it refuses root. It is nil for any other user.
	account *syscall.Credential
}

func openHome(ctx context.Context, dir string) (_ *home, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	h := &home{dir: dir, owner: flock.New(filepath.Join(dir, lockFile))}
	if locked, err := h.owner.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%w: %s", ErrInUse, dir)
	}
	defer func() {
		if err != nil {
			h.close()
		}
	}()
	if os.Geteuid() == 0 {
		if h.account, err = unprivilegedAccount(); err != nil {
			return nil, err
		}
		if err := os.Chmod(dir, 0o711); err != nil { //nolint:gosec // The account passes through; each file is private.
			return nil, err
		}
	}
	if h.handle, err = os.Open(dir); err != nil {
		return nil, err
	}
	return h, h.evictOrphans(ctx)
}

func (h *home) close() {
	_ = h.handle.Close() // Neither was written to.
	_ = h.owner.Close()
}

func (h *home) path(name string) string { return filepath.Join(h.dir, name) }

// evictOrphans stops what a killed owner left running, and waits until all of it has ended.
func (h *home) evictOrphans(ctx context.Context) error {
	for signalled := false; ; {
		err := syscall.Flock(int(h.handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if pid, _ := h.server(); pid > 0 && !signalled {
			_ = syscall.Kill(pid, syscall.SIGQUIT) // It may have ended by itself.
			_ = syscall.Kill(pid, syscall.SIGCONT)
			signalled = true
		}
		if err := health.Sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("an earlier PostgreSQL still runs in %s: %w", h.dir, err)
		}
	}
}

// server reads what the server says of itself, as pg_ctl does.
func (h *home) server() (pid int, ready bool) {
	const statusLine = 7
	content, _ := os.ReadFile(h.path(pidFile)) // No file, no server.
	lines := strings.Split(string(content), "\n")
	pid, _ = strconv.Atoi(lines[0]) // The file may be half written.
	return pid, len(lines) > statusLine && strings.TrimSpace(lines[statusLine]) == "ready"
}

// handOver makes a file the account's.
func (h *home) handOver(name string) error {
	if h.account == nil {
		return nil
	}
	return os.Lchown(h.path(name), int(h.account.Uid), int(h.account.Gid))
}

// childPath returns the path by which PostgreSQL reaches a file. The account may not search the
// directories above, such as /root, so on Linux it goes through the handle that it inherits.
func (h *home) childPath(name string) string {
	if h.account != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return h.path(name)
}

// start runs one of PostgreSQL's programs, with its output in a fresh log.
func (h *home) start(program string, args ...string) (*child.Process, error) {
	log, err := os.OpenFile(h.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...) //nolint:noctx // The cluster outlives the context that starts it.
	cmd.Dir = "/"
	// Neither the caller's PG* variables nor its secrets are passed on.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "TZ=UTC"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{h.handle}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.account}
	return child.Start(cmd, syscall.SIGQUIT)
}

// failure explains the end of a program with the end of its log.
func (h *home) failure(program string, cause error) error {
	const kept = 2048
	log, _ := os.ReadFile(h.path(logFile)) // Without a log, the cause must do.
	if cause == nil {
		cause = errors.New("it was shut down")
	}
	return fmt.Errorf("%s ended: %w\n%s", program, cause, strings.TrimSpace(string(log[max(0, len(log)-kept):])))
}

func unprivilegedAccount() (*syscall.Credential, error) {
	for _, name := range []string{"postgres", "nobody"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
		gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
		if uidErr == nil && gidErr == nil {
			return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
		}
	}
	return nil, errors.New(`PostgreSQL does not run as root, and there is no user "postgres" or "nobody"`)
}
