#!/usr/bin/env bash
# Makes, from packages, the root folders of two images that cannot be pulled: kind's node, and the one that compiles Eskadra.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=hack/lib.sh
source "$here/../lib.sh"
node=$KIND_TEST/node rust=$KIND_TEST/rust

# debian FOLDER PACKAGES
debian() {
  [ ! -e "$1.made" ] || return 0
  echo "==> Making $1" >&2
  rm -rf "$1"
  debootstrap --variant=minbase --include="$2" bookworm "$1" >/dev/null
  rm -rf "$1"/var/cache/apt "$1"/var/lib/apt
  touch "$1.made"
}

debian "$rust" gcc,libc6-dev,make
if [ "$root/Cargo.lock" -nt "$rust/vendor" ]; then
  mkdir -p "$rust"/usr/local/{cargo,rust}
  cp -a "$(rustc --print sysroot)"/{bin,lib} "$rust/usr/local/rust"
  in_workspace vendor --quiet "$rust/vendor"
  printf '%s\n' 'source.crates-io.replace-with = "vendor"' 'source.vendor.directory = "/vendor"' >"$rust/usr/local/cargo/config.toml"
  touch "$rust/vendor" "$rust.made"
fi

debian "$node" conntrack,containerd,containernetworking-plugins,iproute2,iptables,runc
version=$(kubeadm version --output short)
images=$node/kind/images
# shellcheck source=hack/nodes/stand-ins.sh
source "$here/../nodes/stand-ins.sh"
usual_stand_ins
official() { kubeadm config images list --kubernetes-version "$version" | grep "/$1:"; }
stand_in kube-scheduler "$(official kube-scheduler)" kube-scheduler
# kube-proxy calls these, and kubeadm's settings for CoreDNS are too new for the packaged one.
mkdir -p "$scratch/kube-proxy" "$scratch/coredns"
# shellcheck disable=SC2016 # The shell in there expands it.
chroot "$node" bash -c 'tar -ch /usr/sbin/{conntrack,ip{,6}tables{,-save,-restore}} /usr/lib/*/xtables \
  $(ldd /usr/sbin/{conntrack,iptables} /usr/lib/*/xtables/* | grep -o "/lib[^ ]*so[^ :]*" | sort -u)' 2>/dev/null | tar -x -C "$scratch/kube-proxy"
stand_in kube-proxy "$(official kube-proxy)" kube-proxy 'ENV PATH=/usr/local/bin:/usr/sbin'
cp "$(command -v busybox)" "$scratch/coredns"
printf '%s\n' '.:53 {' health ready 'kubernetes cluster.local in-addr.arpa' '}' >"$scratch/coredns/Corefile"
stand_in coredns "$(official coredns)" coredns 'ENTRYPOINT ["/busybox", "sh", "-c", "exec coredns -conf /Corefile"]'

for file in "$here/node.sh" "$here/../nodes/isolation.sh" "$here/manifests"; do
  diff -r "$file" "$node/kind/${file##*/}" >/dev/null 2>&1 || { cp -r "$file" "$node/kind" && touch "$node.made"; }
done
for program in kubeadm kubectl kubelet; do cp "$(command -v "$program")" "$node/usr/local/bin"; done
echo "$version" >"$node/kind/version"
