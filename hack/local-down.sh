#!/usr/bin/env bash
# Stops what local-up.sh started. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# Stopping must work even while the checkout does not build.
launcher="$(target_folder)/debug/eskadra-testbed"
[ -x "$launcher" ] || build dev eskadra-testbed
exec "$launcher" down "$@"
