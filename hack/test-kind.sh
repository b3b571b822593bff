#!/usr/bin/env bash
# Runs `hack/local-up.sh --backend kind --demo` from the Dockerfile's compile stage to the demo's last table. Then it
# spoils a member's address and freezes another member, and has a second run repair both.
#
#   hack/test-kind.sh             with your Docker or Podman, kind, helm and kubectl, and the stock images
#   hack/test-kind.sh --offline   with Podman, and images made from packages, in namespaces that have no route out
#
# --offline needs root, Debian and micromamba, and installs what is missing.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

case ${1:-} in
  '') ;;
  --offline) exec "$root/hack/kind/offline.sh" "$0" ;;
  *) sed -n '2,8s/^# \?//p' "$0" >&2 && exit 2 ;;
esac

fleet=$root/.local/kind/fleet
trap '"$root/hack/local-down.sh" --dir "$fleet"' EXIT
demo() {
  local said
  said=$("$root/hack/local-up.sh" --backend kind --dir "$fleet" --demo | tee -a /dev/stderr)
  # The table under this line of the README is what users are promised.
  diff <(grep -A4 "^What each member's own" "$root/README.md") <(grep -A4 "^What each member's own" <<<"$said") ||
    fail "the demo does not end as the README shows"
}
hub() { kubectl --kubeconfig "$fleet/hub.kubeconfig" "$@"; }
endpoint() { hub get cluster member1 --output 'jsonpath={.spec.apiEndpoint}'; }

demo
right=$(endpoint)
hub patch cluster member1 --type merge --patch '{"spec": {"apiEndpoint": "https://127.0.0.1:1"}}'
"$root/hack/local-up.sh" --dir "$fleet" --stop member2
demo
[ "$(endpoint)" = "$right" ] || fail "a second run has left member1 at $(endpoint)"
echo "PASS: the kind demo"
