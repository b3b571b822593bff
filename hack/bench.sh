#!/usr/bin/env bash
# Measures speed, writes and memory on fleets of its own, and fails if a target is missed. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

build release eskadra eskadra-testbed
exec "$(target_folder)/release/eskadra-testbed" bench "$@"
