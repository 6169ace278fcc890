#!/usr/bin/env bash
# Usage: bash .ci/wire.sh WIRE_CHECK SERVER
# Runs every case of the black-box check. Some have time limits, so SERVER is an optimised build.
set -euo pipefail

# On a virtual machine, waking another core for each request can take most of such a limit.
# So client and server share one core, and the server still gets several workers.
core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
TOKIO_WORKER_THREADS=2 exec taskset --cpu-list "$core" "$@"
