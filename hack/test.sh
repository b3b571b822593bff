#!/usr/bin/env bash
# Runs every test, the end-to-end ones on a fleet of their own. An argument picks tests by name.
# With --quick first, it leaves those out, and so needs no fleet.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

if [ "${1:-}" = --quick ]; then
  # They are left out by a variable and not by package, or cargo would build the others again with fewer features.
  ESKADRA_NO_FLEET=1 in_workspace test --workspace --no-fail-fast -- "${@:2}"
  exit
fi

# The end-to-end tests run these programs, and cargo test would not build them all.
# Built along with the tests, they get the same features, and nothing is compiled twice.
in_workspace build --workspace --profile test --bins --tests
# The fleets' servers would spend half of their time on collecting garbage and on syncing data that is thrown away.
export GOGC=300 GOMEMLIMIT=1GiB GOMAXPROCS=1 ETCD_UNSAFE_NO_FSYNC=true
failures="$root/.local/test-failures"
rm -f "$failures" "$root/.local/test-seconds"
trap '[ ! -f "$failures" ] || cat "$failures" >&2' EXIT
# A name leaves the doc tests out, as rustdoc would take "@pull" for a file of arguments.
in_workspace test --workspace --no-fail-fast ${1:+--tests} -- "$@"
