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


def main(path: str, env_name: str, directory: str) -> None:
    name = os.path.splitext(os.path.basename(path))[0]
    with open("config.json", encoding="utf-8-sig") as file:
        config = util.get_config(file)
    env_name, env = util.get_env_config(env_name or None)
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
