#!/usr/bin/env bash
# node.sh NAME ADDRESS POD_CIDR: one whole cluster, as the first process of namespaces that clusters.sh has made.
set -euo pipefail
# shellcheck source=hack/nodes/isolation.sh
source "$(dirname "$0")/isolation.sh"
name=$1 address=$2 pods=$3
run=$CHART_TEST/run
own=$run/nodes/$name
export KUBECONFIG=$run/$name.kubeconfig KUBECACHEDIR=$own/cache
mkdir -p "$own"/{lib,log,cni,sysctl,opt}
cd "$own"

# A kubelet takes the machine for its own. Give it one.
isolate() {
  hostname "$name"
  mount_own_cgroups
  mount -t tmpfs tmpfs /run
  mount --bind lib /var/lib
  mount --bind log /var/log
  shield_sysctls sysctl
  mount --make-rshared /
}

make_keys() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2)
  local signed=("${new[@]}" -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE)
  "${new[@]}" -subj "/CN=$name-ca" -keyout ca.key -out ca.crt
  "${signed[@]}" -subj /CN=kube-apiserver -keyout tls.key -out tls.crt \
    -addext "subjectAltName=IP:$address,IP:10.96.0.1,DNS:kubernetes.default.svc"
  "${signed[@]}" -subj /O=system:masters/CN=admin -keyout admin.key -out admin.crt
  openssl genrsa -out sa.key 2048
  kubectl config set-cluster "$name" --server "https://$address:6443" --certificate-authority ca.crt --embed-certs
  kubectl config set-credentials "$name" --client-certificate admin.crt --client-key admin.key --embed-certs
  kubectl config set-context "$name" --cluster "$name" --user "$name"
  kubectl config use-context "$name"
}

write_settings() {
  cat >containerd.toml <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "$own/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$own/cni"}
END
  cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipMasq": true, "ipam": {"type": "host-local", "subnet": "$pods", "routes": [{"dst": "0.0.0.0/0"}]}}
]}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
clusterDomain: cluster.local
clusterDNS: [$address]
volumePluginDir: /var/lib/kubelet/volumeplugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
authentication: {x509: {clientCAFile: "$own/ca.crt"}}
END
  cat >Corefile <<END
cluster.local:53 in-addr.arpa:53 {
  bind $address
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$KUBECONFIG" $name
  }
}
END
}

start() { "$@" >"$run/logs/$name-$1.log" 2>&1 & }
await() { until "$@" >/dev/null 2>&1; do sleep 1; done; }

# No provisioner runs here, so the default StorageClass has a few volumes made by hand.
add_volumes() {
  kubectl create -f - <<END
{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: kubernetes.io/no-provisioner,
 metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}
END
  for volume in 1 2 3 4; do
    mkdir -p "volumes/$volume"
    kubectl create -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-$volume}
spec:
  storageClassName: local
  capacity: {storage: 8Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "$own/volumes/$volume"}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}
END
  done
}

isolate
make_keys
write_settings
start containerd --config containerd.toml
start etcd --data-dir etcd
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$address" --authorization-mode=RBAC \
  --service-cluster-ip-range=10.96.0.0/16 --tls-cert-file=tls.crt --tls-private-key-file=tls.key --client-ca-file=ca.crt \
  --service-account-issuer="https://$name" --service-account-key-file=sa.key --service-account-signing-key-file=sa.key \
  --kubelet-preferred-address-types=InternalIP --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key

await ctr version
for archive in "$CHART_TEST"/images/*.tar; do
  case ${archive##*/} in all-* | "$name"-*) ctr --namespace k8s.io images import "$archive" ;; esac
done
# A second name, for the upgrade to change to.
ctr --namespace k8s.io images tag localhost/eskadra:test localhost/eskadra:next

await kubectl get --raw /readyz
alone=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0)
start kube-controller-manager "${alone[@]}" --use-service-account-credentials=true --root-ca-file=ca.crt \
  --service-account-private-key-file=sa.key --flex-volume-plugin-dir=/var/lib/kubelet/volumeplugins
start kube-scheduler "${alone[@]}"
start kubelet --kubeconfig="$KUBECONFIG" --config=kubelet.yaml --node-ip="$address"
start kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr="$pods" --conntrack-max-per-core=0 --oom-score-adj=0
start coredns -conf Corefile
if [ "$name" = host ]; then add_volumes; fi
await kubectl wait --for=condition=Ready "node/$name"
await kubectl get serviceaccount default
touch ready
wait
