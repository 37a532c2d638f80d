# The container runtime's images.

run_ctr() { ctr ${RUNTIME_SOCKET:+-a "$RUNTIME_SOCKET"} -n k8s.io "$@"; }

run_crictl() { crictl ${RUNTIME_SOCKET:+-r "unix://$RUNTIME_SOCKET"} "$@"; }

runtime_has_image() {
  if [ "$RUNTIME" = docker ]; then
    docker image inspect "$1" > /dev/null 2>&1
  elif has_command crictl; then
    run_crictl inspecti -q "$1" > /dev/null 2>&1
  else
    run_ctr images ls -q | grep -qxF "$1"
  fi
}

pull_image() {
  if [ "$RUNTIME" = docker ]; then
    docker pull "$1"
  elif has_command crictl; then
    run_crictl pull "$1"
  else
    run_ctr images pull "$1"
  fi
}

# Standard input is an archive of images.
load_images() {
  case $RUNTIME in docker) docker load ;; crio) podman load ;; *) run_ctr images import - ;; esac
}

containerd_socket() {
  case $RUNTIME_SOCKET in *containerd*) echo "$RUNTIME_SOCKET" ;; *) echo /run/containerd/containerd.sock ;; esac
}

# Prints the client that has the image, and its name for it. It fails if there is none.
find_image() (
  # containerd knows an image by its full name, and by a digest only without the tag.
  name=$(printf %s "$1" | sed 's/:[^:@/]*@/@/')
  if [ -S "$(containerd_socket)" ] && known=$(ctr -a "$(containerd_socket)" -n k8s.io images ls -q 2> /dev/null); then
    for reference in "$name" "docker.io/$name" "docker.io/library/$name"; do
      if printf '%s\n' "$known" | grep -qxF -- "$reference"; then echo "ctr $reference" && exit; fi
    done
  fi
  for client in docker podman; do
    if "$client" image inspect -- "$1" > /dev/null 2>&1; then echo "$client $1" && exit; fi
  done
  exit 1
)

# copy_from_image IMAGE PATH TARGET: it fails if the image has no such file.
copy_from_image() (
  found=$(find_image "$1") || exit
  client=${found%% *}
  trap 'exit 143' HUP TERM PIPE
  if [ "$client" = ctr ]; then
    mkdir -p "$3.image"
    trap 'ctr -a "$(containerd_socket)" -n k8s.io images unmount --rm "$3.image" > /dev/null 2>&1 || :' EXIT
    # shellcheck disable=SC2016 # The mount ends with this namespace, whatever becomes of the script.
    unshare -m sh -ec 'ctr -a "$0" -n k8s.io images mount "$1" "$3.image" > /dev/null; cp "$3.image$2" "$3"' \
      "$(containerd_socket)" "${found#* }" "$2" "$3"
  else
    container=$("$client" create --entrypoint "$2" "$1") || exit
    trap '"$client" rm "$container" > /dev/null' EXIT
    "$client" cp "$container:$2" "$3"
  fi
)
