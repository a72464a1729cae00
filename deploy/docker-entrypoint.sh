#!/bin/sh
# The image's entry point. It supplies a storm.yaml if there is none, and runs gale as the user storm.
set -eu

# quoted prints a text as a YAML string.
quoted() {
	printf "'%s'" "$(printf %s "$1" | sed "s/'/''/g")"
}

case $(id -u):${1-} in
0:storm | 0:gale)
	mkdir -p "$STORM_CONF_DIR" "$STORM_DATA_DIR" "$STORM_LOG_DIR"
	# A mount may be read-only. If gale cannot use a file that stays another user's, it says so itself.
	find -H "$STORM_CONF_DIR" "$STORM_DATA_DIR" "$STORM_LOG_DIR" ! -user storm -execdir chown -h storm:storm {} + 2>/dev/null || true
	HOME=~storm exec setpriv --reuid storm --regid storm --init-groups "$0" "$@"
	;;
esac

conf=$STORM_CONF_DIR/storm.yaml
if [ ! -e "$conf" ]; then
	if [ ! -w "$STORM_CONF_DIR" ]; then
		echo "$conf is missing, and this user cannot write it; mount one there" >&2
		exit 1
	fi
	cat >"$conf" <<-END
		storm.zookeeper.servers: [zookeeper]
		nimbus.seeds: [nimbus]
		storm.local.dir: $(quoted "$STORM_DATA_DIR")
		storm.log.dir: $(quoted "$STORM_LOG_DIR")
	END
fi

exec "$@"
