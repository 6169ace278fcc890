#!/usr/bin/env python3
"""Usage: with_inspector.py COMMAND...

Runs a command in namespaces with only loopback, an empty environment and a fresh home. The variable
INSPECTOR names the Inspector's program there.
"""

import subprocess
import sys
import tempfile

from check import install, program
from hosts import HOSTS
from sandbox import loopback_up, run_isolated

INSPECTOR = HOSTS["inspector"]


def inside(command: list[str]) -> int:
    loopback_up()
    with tempfile.TemporaryDirectory(prefix="mcp-host-") as home:
        variables = [f"HOME={home}", f"TMPDIR={home}", f"INSPECTOR={program(INSPECTOR)}"]
        return subprocess.run(["env", *variables, *command], check=False).returncode


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        sys.exit(inside(sys.argv[2:]))
    install(INSPECTOR)
    sys.exit(run_isolated([sys.executable, "-B", __file__, "--inside", *sys.argv[1:]]))
