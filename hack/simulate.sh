#!/usr/bin/env bash
# Runs the hub's controllers in memory through random edits and faults, and fails if an invariant does not hold. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

build release eskadra-simulation
exec "$(target_folder)/release/eskadra-simulation" "$@"
