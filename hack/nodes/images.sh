#!/usr/bin/env bash
# Builds, with no registry, every image that the chart test runs, as archives in $CHART_TEST/images.
#
# Eskadra's comes from the Dockerfile. The others stand in, under their usual names, for images that cannot be pulled
# here: the programs on the PATH for the hub's, and busybox for nginx and the pause container.
set -euo pipefail
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/../lib.sh"

images=$CHART_TEST/images
# shellcheck source=hack/nodes/stand-ins.sh
source "$(dirname "$0")/stand-ins.sh"

echo "==> Building the images" >&2
if [ -z "${ESKADRA_STATIC:-}" ]; then
  target=$(rustc --print host-tuple)
  RUSTFLAGS="-C target-feature=+crt-static" in_workspace build --release --package eskadra --target "$target"
  ESKADRA_STATIC=$(target_folder)/$target/release/eskadra
fi
install -D "$ESKADRA_STATIC" "$scratch/binary/eskadra"
bake all-eskadra localhost/eskadra:test --build-context "build=$scratch/binary" "$root"
usual_stand_ins
