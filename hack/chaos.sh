#!/usr/bin/env bash
# Breaks a fleet of its own on purpose, and fails if an invariant does not hold. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

build dev eskadra eskadra-testbed
exec "$(target_folder)/debug/eskadra-testbed" chaos "$@"
