#!/usr/bin/env bash
# Fuzzes Eskadra's own parsers with libFuzzer. It needs a C++ compiler.
# For a long run, CARGO_PROFILE_DEV_OPT_LEVEL=1 is worth its slower build.
# Usage: hack/fuzz.sh [SECONDS [TARGET...]]. The targets are the folders of tests/fuzz/cases, and each gets SECONDS.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

seconds=${1:-60}
cases=$root/tests/fuzz/cases
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || for folder in "$cases"/*; do targets+=("${folder##*/}"); done

# With a target named, build scripts and macros are not instrumented. With the workspace, crates get the features that ship.
host=$(rustc -vV | sed -n 's/^host: //p')
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="-Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
  in_workspace build --workspace --bin eskadra-fuzz --features eskadra-fuzz/engine --target "$host"

failed=()
for target in "${targets[@]}"; do
  corpus=$root/.local/fuzz/$target
  mkdir -p "$corpus"
  ESKADRA_FUZZ=$target "$(target_folder)/$host/debug/eskadra-fuzz" -max_total_time="$seconds" -timeout=5 -use_value_profile=1 \
    -dict="$root/tests/fuzz/words.dict" -artifact_prefix="$cases/$target/" "$corpus" "$cases/$target" 2>"$corpus.log" || failed+=("$target")
  echo "$target: $(grep -E -m1 -A1 '^Done|panicked|ERROR' "$corpus.log")"
done
[ ${#failed[@]} -eq 0 ] || fail "new inputs in tests/fuzz/cases break ${failed[*]}; the logs are in .local/fuzz"
