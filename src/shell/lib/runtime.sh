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
