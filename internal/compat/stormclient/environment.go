package stormclient

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gale/gale/internal/java/jvm"
)

const (
	// LinkName is the name of a link to gale, under which it also keeps the defaults of Storm's script.
	LinkName = "storm"

	envScript = "storm-env.sh"
	envINI    = "storm_env.ini"
	// maxEnvFileBytes is less than Linux allows for one variable, which is how a script may reach the shell.
	maxEnvFileBytes = 120 << 10

	// sourcedEnv tells the program that the shell has started it, and holds the name that it had before.
	sourcedEnv = "GALE_ENV_SOURCED"
	// cleanedEnv has the script's text, if the file has a BOM or CRLF.
	cleanedEnv = "GALE_ENV_SCRIPT"
)

// sourceAndExec is given the home, the configuration directory, the program and its arguments. A STORM_CONF_DIR that
// neither the user nor the script has set must not stay without a storm.yaml, since that is an error for gale.
const sourceAndExec = `
gale_named_dir=$STORM_CONF_DIR gale_default_dir=$2 gale_program=$3
export STORM_BASE_DIR="$1" STORM_CONF_DIR="$2" STORM_CONF_FILE="${STORM_CONF_FILE:-$2/storm.yaml}"
shift 3
gale_source() { eval "unset ` + cleanedEnv + `; $` + cleanedEnv + `"; }
if [ -n "$` + cleanedEnv + `" ]; then gale_source "$@"; else . "$STORM_CONF_DIR/` + envScript + `"; fi
[ -n "$gale_named_dir" ] || [ "$STORM_CONF_DIR" != "$gale_default_dir" ] || [ -e "$STORM_CONF_DIR/storm.yaml" ] || unset STORM_CONF_DIR
exec "$gale_program" "$@"`

// SetUpEnvironment does what Storm's script does before any verb, and returns the program's name and arguments.
//
// If there is a storm-env.sh, the process becomes a shell that reads it, and then this program again. So it keeps its
// id, and the script's ulimit and umask apply too. The variables of storm_env.ini come last. The working directory's
// conf is never searched, since a script there need not be the user's.
func SetUpEnvironment(args []string) ([]string, error) {
	args = slices.Clone(args)
	name, sourced := os.LookupEnv(sourcedEnv)
	if sourced {
		args[0] = name
	}
	home := cmp.Or(os.Getenv("STORM_HOME"), FindHome(args[0]))
	if err := errors.Join(os.Unsetenv(sourcedEnv), adoptHome(home), takeLeadingConfig(args)); err != nil {
		return nil, err
	}
	dir := os.Getenv("STORM_CONF_DIR")
	if dir == "" && home == "" {
		return args, nil
	}
	dir, err := filepath.Abs(cmp.Or(dir, filepath.Join(home, "conf")))
	if err == nil && !sourced {
		err = execThroughScript(home, dir, args)
	}
	if err != nil {
		return nil, err
	}
	return args, applyINI(filepath.Join(dir, envINI))
}

// adoptHome makes the Storm in whose bin the program lies the one that it uses.
func adoptHome(home string) error {
	install, _ := jvm.Inspect(home)
	if jvm.Family(install.Runtime) != jvm.Storm || os.Getenv("STORM_HOME")+os.Getenv("JSTORM_HOME") != "" {
		return nil
	}
	return os.Setenv("STORM_HOME", install.Home)
}

// takeLeadingConfig handles storm --config PATH VERB, where the path may be a directory, and also says where the other
// configuration files are.
func takeLeadingConfig(args []string) error {
	if filepath.Base(args[0]) != LinkName || len(args) < 3 || args[1] != "--config" {
		return nil
	}
	info, err := os.Stat(args[2])
	if err != nil {
		return nil //nolint:nilerr // The verb also looks in the configuration directory, and reports a missing file.
	}
	if info.IsDir() {
		args[2] = filepath.Join(args[2], "storm.yaml")
	}
	args[2], err = filepath.Abs(args[2])
	return errors.Join(err, os.Setenv("STORM_CONF_FILE", args[2]), os.Setenv("STORM_CONF_DIR", filepath.Dir(args[2])))
}

// execThroughScript returns only if there is no script, or after an error.
func execThroughScript(home, dir string, args []string) error {
	script := filepath.Join(dir, envScript)
	text, cleaned, err := readEnvFile(script)
	if err != nil || text == "" {
		return err
	}
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = "/bin/sh"
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// The script may change the PATH and the working directory.
	name, _ := exec.LookPath(args[0])
	name, _ = filepath.Abs(cmp.Or(name, args[0]))
	env := append(os.Environ(), sourcedEnv+"="+name)
	if cleaned {
		env = append(env, cleanedEnv+"="+text)
	}
	err = syscall.Exec(shell, slices.Concat([]string{shell, "-c", sourceAndExec, name, home, dir, self}, args[1:]), env)
	return fmt.Errorf("%s needs a shell: %s: %w", script, shell, err)
}

// readEnvFile returns a file's text without a BOM and with plain line ends, and whether it had others. A file that is
// missing is empty. So is one that only the daemons' account may read, which Storm's script also goes on without.
func readEnvFile(path string) (text string, cleaned bool, _ error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		fmt.Fprintln(os.Stderr, "gale: warning:", err)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxEnvFileBytes+1))
	if len(raw) > maxEnvFileBytes {
		return "", false, fmt.Errorf("%s has more than %d bytes; shorten it", path, maxEnvFileBytes)
	}
	text = strings.ReplaceAll(strings.TrimPrefix(string(raw), "\ufeff"), "\r\n", "\n")
	return text, len(text) != len(raw), err
}

func applyINI(path string) error {
	text, _, err := readEnvFile(path)
	if err != nil {
		return err
	}
	variables, err := parseEnvINI(text)
	for name, value := range variables {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
