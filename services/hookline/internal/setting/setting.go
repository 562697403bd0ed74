// Package setting makes every flag an environment variable too, and lets secrets come from files.
package setting

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hookline-dev/hookline/pkg/strictjson"
)

const (
	secretMark     = "secret"
	fileSuffix     = "-file"
	maxSecretBytes = 1 << 20
)

// Variable returns the environment variable of a flag.
func Variable(flag string) string {
	return "HOOKLINE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Secret defines the flag name, and name-file to read it from a file.
func Secret(flags *pflag.FlagSet, target *string, name, fallback, usage string) {
	flags.StringVar(target, name, fallback, usage)
	flags.Lookup(name).Annotations = map[string][]string{secretMark: nil}
	flags.String(name+fileSuffix, "", "read --"+name+" from this `file`")
}

// Missing is the error for a secret that is needed and not set.
func Missing(name string) error {
	return fmt.Errorf("--%s is not set: give it, %s or %s", name, Variable(name), Variable(name+fileSuffix))
}

// Resolve fills the flags that the command line left out from the environment, and reads secrets
// from their files. An empty variable counts as unset.
func Resolve(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		switch {
		case err != nil, flag.Name == "help", flag.Name == "version":
		case isSecret(flag):
			err = resolveSecret(flag, flags.Lookup(flag.Name+fileSuffix), getenv)
		case !flag.Changed && !isSecretFile(flags, flag):
			if value := getenv(Variable(flag.Name)); value != "" {
				if err = flags.Set(flag.Name, value); err != nil {
					err = fmt.Errorf("%s: %w", Variable(flag.Name), err)
				}
			}
		}
	})
	return err
}

func isSecret(flag *pflag.Flag) bool {
	if flag == nil {
		return false
	}
	_, marked := flag.Annotations[secretMark]
	return marked
}

func isSecretFile(flags *pflag.FlagSet, flag *pflag.Flag) bool {
	name, found := strings.CutSuffix(flag.Name, fileSuffix)
	return found && isSecret(flags.Lookup(name))
}

// resolveSecret takes the pair of flags as one setting, so that either on the command line wins over both variables.
func resolveSecret(secret, file *pflag.Flag, getenv func(string) string) error {
	value, path := getenv(Variable(secret.Name)), getenv(Variable(file.Name))
	valueSource, pathSource := Variable(secret.Name), Variable(file.Name)
	if secret.Changed || file.Changed {
		value, path = "", file.Value.String()
		valueSource, pathSource = "--"+secret.Name, "--"+file.Name
		if secret.Changed {
			value = secret.Value.String()
		}
	}
	switch {
	case value != "" && path != "":
		return fmt.Errorf("%s and %s are both set: choose one", valueSource, pathSource)
	case path != "":
		var err error
		if value, err = ReadFile(path); err != nil {
			return fmt.Errorf("%s: %w", pathSource, err)
		}
	case value == "":
		return nil
	}
	return secret.Value.Set(strings.TrimSpace(value))
}

// ReadFile returns a small file's text without what editors add: a byte-order mark, CRs, and the last line's end.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return "", err
	}
	text := strings.TrimRight(strings.ReplaceAll(string(strictjson.TrimBOM(content)), "\r\n", "\n"), "\n")
	switch {
	case len(content) > maxSecretBytes:
		return "", fmt.Errorf("%s is larger than 1 MiB", path)
	case strictjson.CheckUTF8(content) != nil:
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}
