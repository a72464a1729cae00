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
    config = util.get_config()
    env_name, env = util.get_env_config(env_name or None)
    env = {**env, "use_virtualenv": False}
    topology = util.get_topology_from_file(path)
    util.set_topology_serializer(env, config, topology)
    options = resolve_options({}, env, topology, name, local_only=True)
    for key in "topology.workers", "topology.acker.executors":
        if topology.config.get(key, env.get("options", {}).get(key)) is None:
            del options[key]
    for spec in topology.specs:
        if isinstance(spec.par, dict):
            spec.common.parallelism_hint = spec.par.get(env_name)

    with gzip.open(os.path.join(directory, "topology"), "wb") as code:
        code.write(serialize(topology.thrift_topology))
    environments = config.get("virtualenv_specs", "virtualenvs")
    requirements = os.path.join(environments, options.get("virtualenv_name", name))
    with open(os.path.join(directory, "facts"), "w") as facts:
        json.dump({"conf": options, "requirements": requirements + ".txt"}, facts)


main(*sys.argv[1:])
