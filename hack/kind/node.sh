#!/usr/bin/env bash
# The first process of a kind node that is made from packages. kind runs kubeadm beside it.
set -euo pipefail
# shellcheck source=hack/nodes/isolation.sh
source /kind/isolation.sh
trap 'exit 0' TERM

mount --make-rshared /
mkdir -p /run/sysctl /etc/cni/net.d /etc/containerd /var/volumes/{1,2,3,4}
shield_sysctls /run/sysctl
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
cni = {bin_dir = "/usr/lib/cni"}
END
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipMasq": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}
]}
END
containerd >/var/log/containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 1; done
# kind waits for these words, for half a minute.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then echo "Reached target Multi-User System"; else echo "detected cgroup v1"; fi
for archive in /kind/images/*.tar; do ctr --namespace k8s.io images import "$archive" >/dev/null; done

until [ -e /var/lib/kubelet/config.yaml ] && [ -e /var/lib/kubelet/kubeadm-flags.env ]; do sleep 1; done
# kubeadm writes for a later etcd than any that is packaged.
sed -i -e '/--feature-gates\|--watch-progress-notify-interval/d' -e 's#path: /\(livez\|readyz\)#path: /health#' /etc/kubernetes/manifests/etcd.yaml
# shellcheck source=/dev/null
source /var/lib/kubelet/kubeadm-flags.env
read -ra flags <<<"${KUBELET_KUBEADM_ARGS:-}"
while :; do
  kubelet "${flags[@]}" --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
    --cgroup-driver=cgroupfs --cgroup-root=/ --fail-cgroupv1=false --oom-score-adj=0 >>/var/log/kubelet.log 2>&1 &
  wait $! || sleep 1
done
