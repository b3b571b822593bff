#!/usr/bin/env bash
# offline.sh COMMAND...: runs it where Podman and kind have every image that the demo needs, and no route out.
#
# All of it runs in new network, mount, cgroup and PID namespaces, which end with the command.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=hack/lib.sh
source "$here/../lib.sh"
# shellcheck source=hack/nodes/isolation.sh
source "$here/../nodes/isolation.sh"
export KIND_TEST=$root/.local/kind

if [ $$ != 1 ]; then
  [ "$(id -u)" = 0 ] || fail "a kubelet needs root"
  command -v micromamba >/dev/null || fail "kind and Kubernetes come from conda-forge, so micromamba must be installed"
  mkdir -p "$KIND_TEST/tmp"
  exec 9>"$KIND_TEST/lock"
  flock --nonblock 9 || fail "another run is using $KIND_TEST"
  packages=(aardvark-dns buildah busybox-static debootstrap iproute2 iptables libcap2-bin netavark podman)
  if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get update && apt-get install --yes "${packages[@]}"
  fi
  if [ ! -x "$KIND_TEST/tools/bin/kind" ]; then
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$KIND_TEST/tools" \
      kubernetes-kind=0.31 coredns=1.8.4
  fi
  build dev eskadra eskadra-testbed
  tools=$(env -u ESKADRA_TOOLS_MIRROR "$(target_folder)/debug/eskadra-testbed" tools)
  export PATH=$tools:$KIND_TEST/tools/bin:$PATH
  "$here/images.sh"
  cgroup=eskadra-kind-$$
  trap 'remove_cgroups "$cgroup"' EXIT
  (
    enter_cgroups "$cgroup"
    exec unshare --net --mount --cgroup --pid --fork --kill-child --mount-proc "$0" "$@"
  )
  exit
fi

# PID 1 gets no signal that it has no handler for.
trap 'exit 130' INT TERM
mount_own_cgroups
mount -t tmpfs tmpfs /run
ip link set lo up
# Podman's images, networks and build cache stay out of the machine's own.
mkdir -p "$KIND_TEST"/{storage,etc} /var/lib/containers /lib/modules
cp -a /etc/containers/. "$KIND_TEST/etc"
mount --bind "$KIND_TEST/storage" /var/lib/containers
mount --bind "$KIND_TEST/etc" /etc/containers
cat >/etc/containers/containers.conf <<END
[containers]
# Podman's defaults may be higher than a machine allows.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/32768/):$(ulimit -Hu | sed s/unlimited/32768/)"]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
END
export TMPDIR=$KIND_TEST/tmp KIND_EXPERIMENTAL_PROVIDER=podman ESKADRA_KIND_IMAGE=localhost/eskadra-node:test CARGO_NET_OFFLINE=true

# import FOLDER IMAGE OPTION...: only if the folder has been made again since.
import() {
  local folder=$KIND_TEST/$1 image=$2
  shift 2
  if [ "$folder.imported" -nt "$folder.made" ] && podman image exists "$image"; then return; fi
  tar -C "$folder" -cf "$TMPDIR/root.tar" .
  podman import --quiet "$@" "$TMPDIR/root.tar" "$image" >/dev/null
  rm "$TMPDIR/root.tar" && touch "$folder.imported"
}
import node "$ESKADRA_KIND_IMAGE" --change 'ENTRYPOINT ["/kind/node.sh"]' --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin'
import rust "$(grep --only-matching 'docker.io/library/rust:[^ ]*' "$root/Dockerfile")" \
  --change 'ENV PATH=/usr/local/rust/bin:/usr/bin' --change 'ENV CARGO_HOME=/usr/local/cargo'
"$@"
