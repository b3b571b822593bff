#!/usr/bin/env bash
# Stops what local-up.sh started. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

testbed dev down "$@"
