#!/usr/bin/env bash
# Runs the tests that need the real Argo CD, Helm 3 and Prometheus, which it installs under .local/peers.
#
#   hack/test-peers.sh [NAME]     all of them, or those with NAME in their name
#   hack/test-peers.sh --agent    the scenarios of pull members instead, with the last release's agent
#
# It needs micromamba, git and apt. Argo CD's controller opens one free port on every interface, for its metrics.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

release=d921be74187ade9588482500ac04814f4fe110d9
peers=$root/.local/peers
mkdir -p "$peers"

if [ "${1:-}" = --agent ]; then
  export ESKADRA_AGENT=${ESKADRA_AGENT:-$peers/release/target/debug/eskadra}
  if [ ! -x "$ESKADRA_AGENT" ]; then
    mkdir -p "$peers/release"
    git -C "$root" archive "$release" | tar -x -C "$peers/release"
    cargo build --locked --manifest-path "$peers/release/Cargo.toml" --target-dir "$peers/release/target" --package eskadra
  fi
  # The others are about faults that the agent of that release still has.
  "$root/hack/test.sh" core/
  exec "$root/hack/test.sh" @pull --skip safety/
fi

export ESKADRA_PEERS=$peers/programs/bin
if [ ! -x "$ESKADRA_PEERS/promtool" ]; then
  command -v micromamba >/dev/null || fail "Argo CD and Helm 3 come from conda-forge, so micromamba must be installed"
  rm -rf "$peers/programs"
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$peers/programs" \
    argocd-cli=3.4.3 redis-server kubernetes-helm=3.19.0
  # conda-forge has no promtool. Debian's packages are unpacked and not installed, so that no service starts.
  apt-cache show prometheus >/dev/null 2>&1 || apt-get update -qq
  mapfile -t packages < <(apt-cache search --names-only '^(prometheus|promtool)$' | cut -d' ' -f1)
  (cd "$peers" && apt-get download -qq "${packages[@]}")
  for package in "$peers"/*.deb; do dpkg --extract "$package" "$peers/debian" && rm "$package"; done
  cp "$peers"/debian/usr/bin/{prometheus,promtool} "$ESKADRA_PEERS"
fi
exec "$root/hack/test.sh" "${1:-peers::}"
