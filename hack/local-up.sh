#!/usr/bin/env bash
# Starts a local fleet: a hub and its members. See --help.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

build dev eskadra eskadra-testbed
exec "$(target_folder)/debug/eskadra-testbed" up "$@"
