#!/usr/bin/env bash
# Saves a snapshot of the etcd that the chart runs, or restores one into it. Your kubeconfig must be the host's.
#
#   hack/etcd-snapshot.sh save FILE
#   hack/etcd-snapshot.sh restore FILE    leaves eskadra-hub at 0 replicas, for `eskadra recover begin`
#
# It needs kubectl and jq, and the etcdctl and etcdutl of the chart's etcd. Older ones may fail on its members' names.
# NAMESPACE and RELEASE default to eskadra-system and eskadra. HELPER_IMAGE is any image that has busybox.
set -euo pipefail
[ $# = 2 ] && [[ $1 =~ ^(save|restore)$ ]] || { sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2; }
file=$2 namespace=${NAMESPACE:-eskadra-system} release=${RELEASE:-eskadra}
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$scratch"' EXIT
host() { kubectl --namespace "$namespace" "$@"; }
of() { echo "app.kubernetes.io/instance=$release,app.kubernetes.io/component=$1"; }
etcd=$(host get statefulsets --selector "$(of etcd)" --output json | jq '.items[0] // error("the release has no etcd of its own")')
name=$(jq -r .metadata.name <<<"$etcd")

save() {
  local entry port=
  for entry in ca.crt tls.crt tls.key; do
    host get secret "$name-client" --output json | jq -r --arg entry "$entry" '.data[$entry] | @base64d' >"$scratch/$entry"
  done
  touch "$scratch/forward"
  kubectl --namespace "$namespace" port-forward "statefulset/$name" :2379 >"$scratch/forward" &
  until [ -n "$port" ]; do
    sleep 0.2 && kill -0 $!
    port=$(sed -n 's/^Forwarding from 127.0.0.1:\([0-9]*\).*/\1/p' "$scratch/forward")
  done
  (umask 077 && ETCDCTL_API=3 etcdctl --endpoints "https://127.0.0.1:$port" --cacert "$scratch/ca.crt" \
    --cert "$scratch/tls.crt" --key "$scratch/tls.key" snapshot save "$file")
}

flag() { jq -r --arg flag "--$1=" '.spec.template.spec.containers[0].command[] | select(startswith($flag)) | ltrimstr($flag)' <<<"$etcd"; }

# Makes each member's data here, so that a bad snapshot is refused before anything has stopped.
prepare() {
  local tool=(etcdctl snapshot restore) peer
  if command -v etcdutl >/dev/null; then tool=(etcdutl snapshot restore); fi
  # With these, every watcher notices at once that the data has gone back.
  if ETCDCTL_API=3 "${tool[@]}" --help | grep -q bump-revision; then tool+=(--bump-revision 1000000000 --mark-compacted); fi
  for peer in "${peers[@]}"; do
    ETCDCTL_API=3 "${tool[@]}" "$file" --name "${peer%%=*}" --initial-advertise-peer-urls "${peer#*=}" --data-dir "$scratch/${peer%%=*}/restored" \
      --initial-cluster "$(flag initial-cluster)" --initial-cluster-token "$(flag initial-cluster-token)"
  done
}

# fill MEMBER: the data that it had stays on its volume, as before-TIME.
fill() {
  local helper=$1-restore
  host delete pod "$helper" --ignore-not-found
  jq --arg name "$helper" --arg claim "data-$1" --arg image "${HELPER_IMAGE:-busybox:1.37}" '{
    apiVersion: "v1", kind: "Pod", metadata: {name: $name},
    spec: (.spec.template.spec | del(.affinity.podAntiAffinity) | .terminationGracePeriodSeconds = 0
      | .volumes = [{name: "data", persistentVolumeClaim: {claimName: $claim}}]
      | .containers |= map({name, securityContext, image: $image, command: ["busybox", "sleep", "3600"],
          volumeMounts: [{name: "data", mountPath: "/etcd"}]}))}' <<<"$etcd" | host create --filename -
  host wait --for condition=Ready --timeout 5m "pod/$helper"
  tar -C "$scratch/$1" -c restored | host exec --stdin "$helper" -- busybox sh -ec \
    "cd /etcd; busybox rm -rf restored; busybox tar -xo; [ ! -e data ] || busybox mv data before-$(date +%s); busybox mv restored data"
  host delete pod "$helper"
}

restore() {
  local peers peer part left
  IFS=, read -ra peers <<<"$(flag initial-cluster)"
  prepare
  for part in hub etcd; do
    host scale deployments,statefulsets --selector "$(of $part)" --replicas 0
    left=some
    while [ -n "$left" ]; do
      sleep 1
      left=$(host get pods --selector "$(of $part)" --output name)
    done
  done
  for peer in "${peers[@]}"; do fill "${peer%%=*}"; done
  # Their caches hold what etcd no longer has.
  host delete pods --selector "app.kubernetes.io/instance=$release,app.kubernetes.io/component in (apiserver, controller-manager)"
  host scale "statefulset/$name" --replicas ${#peers[@]}
  host rollout status "statefulset/$name" --timeout 10m
  host rollout status deployments --selector "$(of apiserver)" --timeout 10m
  echo "Restored. Run \`eskadra recover begin\`, and then scale ${name%-etcd}-hub up again."
}

"$1"
