"""Writes out a streamparse topology as sparse would submit it, with no word to any host.

The arguments are its file, the environment or "", and the directory to write to.
"""

import gzip
import json
import os
import sys

from streamparse import util
from streamparse.cli.common import resolve_options
from thriftpy2.utils import serialize

# streamparse.go knows this exit status.
BAD_CONFIG = 3


def read_config(env_name: str) -> tuple:
    """Returns config.json, and the name and the keys of the chosen environment."""
    try:
        with open("config.json", encoding="utf-8-sig") as file:
            config = util.get_config(file)
        if not isinstance(config, dict) or not isinstance(config.get("envs"), dict):
            raise TypeError('want an object with the key "envs"')
        env_name, env = util.get_env_config(env_name or None)
        if not isinstance(env, dict) or not all(
            isinstance(env.get(key, {}), dict) for key in ("options", "log")
        ):
            raise TypeError(f"want objects for {env_name}, its options and its log")
    except (TypeError, ValueError) as error:
        print(f"config.json: {error}", file=sys.stderr)
        sys.exit(BAD_CONFIG)
    except SystemExit:  # streamparse has printed the reason.
        sys.exit(BAD_CONFIG)
    return config, env_name, env


def main(path: str, env_name: str, directory: str) -> None:
    name = os.path.splitext(os.path.basename(path))[0]
    config, env_name, env = read_config(env_name)
    root = env.get("virtualenv_root") or env.get("virtualenv_path") or ""
    sys.path.append(os.path.abspath("src"))
    topology = util.get_topology_from_file(path)
    util.set_topology_serializer(env, config, topology)
    options = resolve_options(
        {}, {**env, "virtualenv_root": root}, topology, name, local_only=True
    )
    options.pop("topology.python.path", None)
    options["topology.original_name"] = name
    for key in "topology.workers", "topology.acker.executors":
        if topology.config.get(key, env.get("options", {}).get(key)) is None:
            del options[key]
    for spec in topology.specs:
        if isinstance(spec.par, dict):
            spec.common.parallelism_hint = spec.par.get(env_name)

    with gzip.open(os.path.join(directory, "topology"), "wb") as code:
        code.write(serialize(topology.thrift_topology))
    virtualenv = {
        "use": bool(options.get("use_virtualenv", True)),
        "install": bool(options.get("install_virtualenv", True)),
        "specs": config.get("virtualenv_specs", "virtualenvs"),
        "root": root,
        "name": options.get("virtualenv_name"),
        "flags": options.get("virtualenv_flags"),
    }
    with open(os.path.join(directory, "facts"), "w") as facts:
        json.dump({"conf": options, "virtualenv": virtualenv}, facts)


main(*sys.argv[1:])
