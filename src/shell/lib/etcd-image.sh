# Runs etcd's tools from the member's own $IMAGE, with no network, since stock hosts have no etcd tools.
# A service that has no image has them in $TOOLS_DIR on the host.

containerd_socket() {
  case $RUNTIME_SOCKET in *containerd*) echo "$RUNTIME_SOCKET" ;; *) echo /run/containerd/containerd.sock ;; esac
}

# Prints the client that has the image and its name for it, or `host` and the directory. It fails if there is none.
find_etcd_programs() (
  if [ -z "$IMAGE" ]; then echo "host $TOOLS_DIR" && exit; fi
  # containerd knows an image by its full name, and by a digest only without the tag.
  name=$(printf %s "$IMAGE" | sed 's/:[^:@/]*@/@/')
  if [ -S "$(containerd_socket)" ] && known=$(ctr -a "$(containerd_socket)" -n k8s.io images ls -q 2> /dev/null); then
    for reference in "$name" "docker.io/$name" "docker.io/library/$name"; do
      if printf '%s\n' "$known" | grep -qxF -- "$reference"; then echo "ctr $reference" && exit; fi
    done
  fi
  for client in docker podman; do
    if "$client" image inspect -- "$IMAGE" > /dev/null 2>&1; then echo "$client $IMAGE" && exit; fi
  done
  exit 1
)
