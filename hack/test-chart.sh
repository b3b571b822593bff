#!/usr/bin/env bash
# Installs the charts on four one-node clusters with real kubelets, in network namespaces that lead nowhere else.
#
#   hack/test-chart.sh [MODE...]       tests dedicated, host and external-etcd, or those named, each on fresh clusters
#   hack/test-chart.sh -- COMMAND...   runs COMMAND among fresh clusters instead, such as a shell
#
# It needs root, Debian's packages and micromamba, and installs what is missing.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

modes=()
while [ $# -gt 0 ]; do
  case $1 in
    dedicated | host | external-etcd) modes+=("$1") ;;
    --) shift && break ;;
    *) sed -n '2,7s/^# \?//p' "$0" >&2 && exit 2 ;;
  esac
  shift
done
[ ${#modes[@]} -gt 0 ] || modes=(dedicated host external-etcd)
[ "$(id -u)" = 0 ] || fail "a kubelet needs root"
command -v micromamba >/dev/null || fail "the kubelet and CoreDNS come from conda-forge, so micromamba must be installed"

export CHART_TEST=$root/.local/chart
mkdir -p "$CHART_TEST"
exec 9>"$CHART_TEST/lock"
flock --nonblock 9 || fail "another run is using $CHART_TEST"

packages=(buildah busybox-static conntrack containerd containernetworking-plugins etcd-client iproute2 iptables jq libcap2-bin openssl runc)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update && apt-get install --yes "${packages[@]}"
fi
if [ ! -x "$CHART_TEST/dns/bin/coredns" ]; then
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$CHART_TEST/dns" coredns=1.8.4
fi
build dev
programs=$(target_folder)/debug
tools=$(env -u ESKADRA_TOOLS_MIRROR "$programs/eskadra-testbed" tools)
# The etcdctl among the tools is too old to restore a snapshot for members whose names do not resolve here.
mkdir -p "$CHART_TEST/bin" && ln -sf /usr/bin/etcdctl "$CHART_TEST/bin"
export PATH=$CHART_TEST/bin:$tools:$programs:$CHART_TEST/dns/bin:$PATH
"$root/hack/nodes/images.sh"

if [ $# -gt 0 ]; then
  exec "$root/hack/nodes/clusters.sh" "$@"
fi
for mode in "${modes[@]}"; do
  "$root/hack/nodes/clusters.sh" eskadra-chart-test "$mode" "$CHART_TEST/run"
done
