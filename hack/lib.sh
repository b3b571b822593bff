# shellcheck shell=bash
# Shared by the scripts in this folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "error: $1" >&2
  exit 1
}

# Runs cargo on this checkout, leaving the caller's folder as it is, so that relative paths mean what they should.
in_workspace() {
  local command=$1
  shift
  command -v cargo >/dev/null || fail "cargo is not installed; see https://rustup.rs"
  cargo "$command" --manifest-path "$root/Cargo.toml" --locked "$@"
}

# The folder that cargo builds into.
target_folder() {
  in_workspace metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# build PROFILE [PROGRAM...]. With the whole workspace named, every script gets the same features and shares one build.
build() {
  local profile=$1
  shift
  echo "==> Building Eskadra" >&2
  in_workspace build --workspace --profile "$profile" "${@/#/--bin=}"
}
