# shellcheck shell=sh disable=SC2154
# Runs a program from the member's own $image, with no network, since stock hosts have no etcd tools.

# Sets $engine and $reference, or fails.
find_image() {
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

# Becomes the container's client, which passes signals on. $staging is /staging inside.
exec_in_image() {
  if [ "$engine" = ctr ]; then
    exec ctr -a "$socket" -n k8s.io run --rm --mount "type=bind,src=$staging,dst=/staging,options=rbind:rw" \
      "$reference" "runbook-$1-$$-$(date +%s)" "$@"
  fi
  program=$1
  shift
  exec "$engine" run --rm --network none --user 0 --security-opt label=disable -v "$staging:/staging" \
    --entrypoint "$program" "$reference" "$@"
}
