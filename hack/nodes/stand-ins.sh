# shellcheck shell=bash
# Builds images with no registry, as archives in the folder $images, which the caller sets.
: "${images:?}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$images"

# bake FILE IMAGE BUILD_ARGUMENTS...
bake() {
  local file=$1 image=$2 buildah=(buildah --root "$scratch/storage" --runroot "$scratch/run" --storage-driver vfs)
  shift 2
  "${buildah[@]}" build --quiet --format docker --isolation chroot --tag "$image" "$@" >/dev/null
  "${buildah[@]}" push --quiet "$image" "docker-archive:$scratch/$file.tar:$image"
  mv "$scratch/$file.tar" "$images/"
}

# stand_in FILE IMAGE PROGRAM [DOCKERFILE_LINE...]
stand_in() {
  local file=$1 image=$2 program=$3 context=$scratch/$1
  shift 3
  if grep --quiet --no-messages --line-regexp --fixed-strings "$image" "$images/$file.name"; then return; fi
  install -D "$(command -v "$program")" "$context/usr/local/bin/$program"
  # Even the programs that use no library need the loader.
  cp --parents /lib*/ld-linux*.so.* "$context"
  # As in the official image, where it makes the program refuse to start without the capability.
  if [ "$program" = kube-apiserver ]; then setcap cap_net_bind_service=+ep "$context/usr/local/bin/$program"; fi
  printf '%s\n' 'FROM scratch' 'COPY . /' 'ENV PATH=/usr/local/bin' "$@" >"$context/Dockerfile"
  bake "$file" "$image" "$context"
  echo "$image" >"$images/$file.name"
}

# What the hub's chart and samples/nginx run, and the pause container.
usual_stand_ins() {
  local program tag
  for program in etcd kube-apiserver kube-controller-manager; do
    stand_in "host-$program" "$(grep --only-matching "registry.k8s.io/$program:.*" "${root:?}/charts/eskadra/values.yaml")" "$program"
  done
  stand_in all-pause localhost/pause:test busybox 'ENTRYPOINT ["busybox", "sleep", "infinity"]'
  for tag in 1.28 1.28-alpine; do
    stand_in "all-nginx-$tag" "docker.io/library/nginx:$tag" busybox 'STOPSIGNAL SIGKILL' 'CMD ["busybox", "httpd", "-f"]'
  done
}
