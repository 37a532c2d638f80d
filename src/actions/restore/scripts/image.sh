# shellcheck shell=sh disable=SC2034,SC2154
# Runs a program from the member's own $image, with no network, since stock hosts have no etcd tools.
# A service that has no image has its $tools on the host.

# Sets $engine, $reference and $inside, which is $staging as the program sees it; or fails.
find_image() {
  inside=/staging
  if [ -z "$image" ]; then
    engine=host inside=${staging:-}
    [ -x "$tools/etcdutl" ] || [ -x "$tools/etcdctl" ]
    return
  fi
  socket=${runtime#unix://}
  case $socket in *containerd*) ;; *) socket=/run/containerd/containerd.sock ;; esac
  # containerd knows an image by its full name, and by a digest only without the tag.
  name=$(printf %s "$image" | sed 's/:[^:@/]*@/@/')
  if [ -S "$socket" ] && known=$(ctr -a "$socket" -n k8s.io images ls -q 2> /dev/null); then
    for reference in "$name" "docker.io/$name" "docker.io/library/$name"; do
      if printf '%s\n' "$known" | grep -qxF -- "$reference"; then engine=ctr && return; fi
    done
  fi
  reference=$image
  for engine in docker podman; do
    if "$engine" image inspect -- "$reference" > /dev/null 2>&1; then return; fi
  done
  return 1
}

# Becomes the container's client, which passes signals on.
exec_in_image() {
  if [ "$engine" = host ]; then
    [ -x "$tools/$1" ] || { echo "executable file $tools/$1 not found" && exit 127; }
    # shellcheck disable=SC2016
    exec unshare -n sh -c 'ip link set lo up && exec "$0/$@"' "$tools" "$@"
  fi
  if [ "$engine" = ctr ]; then
    exec ctr -a "$socket" -n k8s.io run --rm --mount "type=bind,src=$staging,dst=/staging,options=rbind:rw" \
      "$reference" "runbook-$1-$$-$(date +%s)" "$@"
  fi
  program=$1
  shift
  exec "$engine" run --rm --network none --user 0 --security-opt label=disable -v "$staging:/staging" \
    --entrypoint "$program" "$reference" "$@"
}
