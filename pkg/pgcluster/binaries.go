package pgcluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ErrNotInstalled means that the server's binaries were not found.
var ErrNotInstalled = errors.New(`PostgreSQL is not installed: run "apt-get install postgresql" or "brew install postgresql@17"`)

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installation is one major version's directory of binaries.
type installation struct {
	dir   string
	major int
}

// installations returns what is installed, newest first. Debian and Homebrew keep the server off the PATH.
func installations() []installation {
	var servers []string
	if server, err := exec.LookPath("postgres"); err == nil {
		servers = append(servers, server)
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*", "/usr/pgsql-*",
		"/opt/homebrew/opt/postgresql*", "/usr/local/opt/postgresql*", "/home/linuxbrew/.linuxbrew/opt/postgresql*",
	} {
		matches, _ := filepath.Glob(pattern + "/bin/postgres") // The patterns are well formed.
		servers = append(servers, matches...)
	}

	var found []installation
	for _, server := range servers {
		output, _ := exec.Command(server, "--version").Output() //nolint:noctx // One that cannot run has no version.
		if match := versionPattern.FindSubmatch(output); match != nil {
			major, _ := strconv.Atoi(string(match[1])) // The pattern matched digits.
			found = append(found, installation{filepath.Dir(server), major})
		}
	}
	slices.SortStableFunc(found, func(a, b installation) int { return cmp.Compare(b.major, a.major) })
	return found
}

// binariesFor returns the directory of the version that wrote data, or of the newest if there is no data yet.
func binariesFor(data string) (string, error) {
	found := installations()
	if len(found) == 0 {
		return "", ErrNotInstalled
	}
	version, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if errors.Is(err, os.ErrNotExist) {
		return found[0].dir, nil
	} else if err != nil {
		return "", err
	}
	major := strings.TrimSpace(string(version))
	for _, candidate := range found {
		if strconv.Itoa(candidate.major) == major {
			return candidate.dir, nil
		}
	}
	return "", fmt.Errorf("%s was written by PostgreSQL %s, which is not installed", data, major)
}
