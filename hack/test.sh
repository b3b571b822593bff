#!/usr/bin/env bash
# Runs every test, the end-to-end ones on a fleet of their own. An argument picks tests by name.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# The end-to-end tests run these programs, and cargo test would not build them all.
build dev
in_workspace test --workspace --no-fail-fast -- "$@"
