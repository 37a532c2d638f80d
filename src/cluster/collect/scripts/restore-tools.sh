# Prints what could restore etcd here, and stops as soon as the member's own tools are known to.
# A program in an image is asked for its version in a container that has no network and no mounts, and is removed.

# ask_version CLIENT REFERENCE PROGRAM
ask_version() {
  case $1 in
    host) if [ -x "$2/$3" ]; then "$2/$3" version; else echo "executable file $2/$3 not found" && return 1; fi ;;
    ctr) ctr -a "$(containerd_socket)" -n k8s.io run --rm "$2" "runbook-$3-version-$$-$(date +%s)" "$3" version ;;
    *) "$1" run --rm --network none --entrypoint "$3" "$2" version ;;
  esac
}

# Takes the same arguments. It prints nothing if the program is missing, and fails if it cannot tell.
version_of() {
  if said=$(ask_version "$@" < /dev/null 2>&1); then
    echo "$said" | sed -n "s/^$3 version: //p"
  elif ! echo "$said" | grep -q 'executable file.* not found'; then
    echo "cannot run $3 from $2: $said" >&2
    return 1
  fi
}

# print_other CLIENT REFERENCE: one that does not run is of no use, whatever the reason.
print_other() {
  version=$(version_of "$1" "$2" etcdutl 2> /dev/null) || return 0
  [ -z "$version" ] || echo "$version $1 $2"
}

# list_images CLIENT
list_images() {
  case $1 in
    host) ;;
    ctr) ctr -a "$(containerd_socket)" -n k8s.io images ls -q ;;
    *) "$1" images --format '{{.Repository}}:{{.Tag}}' ;;
  esac
}

print_section own
found=$(find_etcd_programs) || exit 0
echo "$found"
[ -z "$IMAGE_RESTORES" ] || exit 0
client=${found%% *}
reference=${found#* }

print_section etcdutl
# A running pod shows its image's files, so a healthy host needs no container.
if [ -z "$ETCD_IS_SERVICE" ]; then
  for process in $(pod_processes etcd); do
    if [ -x "/proc/$process/root/usr/local/bin/etcdutl" ]; then echo present && exit; fi
  done
fi
version=$(version_of "$client" "$reference" etcdutl)
if [ -n "$version" ]; then echo "$version" && exit; fi

print_section etcdctl
if [ "$client" = host ] || [ -z "$MINOR" ]; then version_of "$client" "$reference" etcdctl; fi

print_section others
if program=$(command -v etcdutl); then print_other host "${program%/*}"; fi
for image in $(list_images "$client" | grep -E "(^|/)etcd:v?$MINOR" | grep -vxF -- "$reference" | sort); do
  print_other "$client" "$image"
done
