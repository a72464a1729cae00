package jar

import (
	"strings"

	"github.com/gale/gale/internal/model/workerlink"
)

// launcherScript moves the multilang protocol to descriptors 3 and 4, so that nothing the program prints can disturb
// it.
const launcherScript = `#!/bin/sh
# Runs a spout or bolt of this Go program as a shell component: launch.sh [ID]
cd "$(dirname "$0")/.." || exit
case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
armv*) arch=arm ;;
i?86) arch=386 ;;
*) arch=$(uname -m) ;;
esac
platform=$(uname -s | tr '[:upper:]' '[:lower:]')/$arch
program=` + ReservedDir + `/$platform/worker
if [ ! -f "$program" ]; then
	echo "This jar has no binary for $platform: pack it with --platform $platform." >&2
	exit 1
fi
[ -x "$program" ] || chmod +x "$program" || exit
export ` + workerlink.ComponentEnv + `="${1-}"
exec "$program" 3>&1 4<&0 1>&2 </dev/null`

func launcher(args []string) []byte {
	script := launcherScript
	for _, arg := range args {
		script += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return []byte(script + "\n")
}
