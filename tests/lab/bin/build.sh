# shellcheck shell=bash disable=SC2154
# Builds the hosts' root file system and images for a profile's versions, once for each set of versions.
# Sourced by `lab`, which sets $here, $dir, $cache and the profile's variables.

# download PROGRAM VERSION: prints the directory of its binaries.
download() {
  "$here/download" "$1" "$2" "$cache/downloads/$1-$2"
  echo "$cache/downloads/$1-$2/bin"
}

# checksum TEXT PATH...: of the text and of the lab's files at those paths.
checksum() {
  (cd "$here/.." && find "${@:2}" -type f -print0 | sort -z | xargs -0 cat && echo "$1") | sha256sum | cut -c1-12
}

# image NAME:TAG ENTRYPOINT_JSON FILE...: one layer with the files and the libraries that they load.
image() {
  local name=$1 entrypoint=$2 root=$build/root loader=/usr/sbin/nft work library libc link
  shift 2
  work=$(mktemp -d)
  install -D -t "$work/fs/usr/local/bin" "$@"
  mkdir -m 1777 "$work/fs/tmp"
  libc=$(chroot "$root" ldd $loader | grep -o '/[^ ]*/libc\.so\.6')
  if [ "$name" = nginx:1 ]; then
    loader=/usr/sbin/nginx
    (cd "$root" && cp -a --parents etc/{passwd,group} var/{lib,log}/nginx "$work/fs/")
  elif [ -e "$work/fs/usr/local/bin/xtables-nft-multi" ]; then
    loader=/usr/sbin/xtables-nft-multi
    for link in iptables{,-save,-restore}; do ln -s xtables-nft-multi "$work/fs/usr/local/bin/$link"; done
    (cd "$root" && cp -a --parents usr/lib/*/xtables "$work/fs/")
  fi
  for library in $(chroot "$root" ldd $loader | grep -o '/[^ ]*') "${libc%/*}"/lib{resolv.so.2,pthread.so.0,m.so.6,dl.so.2}; do
    chroot "$root" cat "$library" | install -D /dev/stdin "$work/fs$library"
  done
  tar -C "$work/fs" -cf "$work/layer.tar" .
  jq -n --arg layer "sha256:$(sha256sum < "$work/layer.tar" | cut -c1-64)" --argjson entrypoint "$entrypoint" \
    --arg architecture "$(dpkg --print-architecture)" \
    '{architecture: $architecture, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
      config: {Env: ["PATH=/usr/local/bin"], Entrypoint: $entrypoint}}' > "$work/config.json"
  jq -n --arg tag "lab.test/$name" '[{Config: "config.json", RepoTags: [$tag], Layers: ["layer.tar"]}]' \
    > "$work/manifest.json"
  tar -C "$work" -cf "$build/images/${name/:/_}.tar" layer.tar config.json manifest.json
  rm -r "$work"
}

# default_image VERSION NAME: the name and tag of an image that kubeadm of that version installs.
default_image() {
  "$(download kubernetes "$1")/kubeadm" config images list --kubernetes-version "v$1" 2> /dev/null | grep -o "$2:.*"
}

# release_images VERSION
release_images() {
  local bin component busybox=$build/root/usr/bin/busybox filter=nft
  bin=$(download kubernetes "$1")
  [ "$engine" != docker ] || filter=xtables-nft-multi
  for component in kube-apiserver kube-controller-manager kube-scheduler; do image "$component:v$1" null "$bin/$component"; done
  image "kube-proxy:v$1" null "$bin/kube-proxy" "$build/root/usr/sbin/$filter"
  # kubeadm checks a cluster's health with a Job that asks this image for its version.
  # shellcheck disable=SC2016
  image "$(default_image "$1" pause)" '["busybox", "sh", "-c", "[ $0 = -v ] || exec busybox sleep 2147483647"]' "$busybox"
  # Never run: kubeadm's preflight looks for it.
  image "$(default_image "$1" coredns)" null "$busybox"
}

# etcd_image VERSION: Kubernetes' images of etcd have no etcdutl up to 3.6.4.
etcd_image() {
  local bin
  bin=$(download etcd "$1")
  case $1 in
    3.[45].* | 3.6.[0-4]) image "etcd:$1-0" null "$bin"/etcd{,ctl} ;;
    *) image "etcd:$1-0" null "$bin"/etcd{,ctl,utl} ;;
  esac
}

# The next release, as a site without a registry would bring it.
add_next_release() {
  local etcd
  etcd=$(default_image "$next" etcd)
  etcd=${etcd#etcd:}
  release_images "$next"
  etcd_image "${etcd%-*}"
  install -D -t "$build/next" "$(download kubernetes "$next")"/{kubeadm,kubelet,kubectl}
  # One image is left for the product to bring; the disks have the others.
  mkdir "$build/next/images" && mv "$build/images/kube-proxy_v$next.tar" "$build/next/images/"
}

# make_root BASE: the base's files are shared as hard links.
make_root() {
  local root=$build/root
  mkdir -p "$build/images"
  cp -al "$1" "$root"
  install "$(download kubernetes "$kubernetes")"/{kubeadm,kubelet,kubectl} "$root/usr/local/bin/"
  [ -z "$crictl" ] || install "$(download crictl "$crictl")/crictl" "$root/usr/local/bin/"
  sed -i "s/@PAUSE@/$(default_image "$kubernetes" pause)/" "$root/etc/containerd/config.toml"
  [ "$engine" != docker ] || SYSTEMD_LOG_LEVEL=err chroot "$root" systemctl -q enable docker.service docker.socket

  [ -z "$next" ] || add_next_release
  release_images "$kubernetes"
  etcd_image "$etcd_version"
  image busybox:1 '["busybox"]' "$root/usr/bin/busybox"
  image nginx:1 '["nginx", "-g", "load_module /usr/local/bin/ngx_stream_module.so; daemon off; pid /tmp/pid;"]' \
    "$root/usr/sbin/nginx" "$root/usr/lib/nginx/modules/ngx_stream_module.so"
}

# A disk that holds only the images.
make_blank_disk() {
  local image load=(ctr -n k8s.io images import -)
  [ "$engine" != docker ] || load=(docker load)
  make_network
  start cp1
  for image in "$build"/images/*; do on cp1 "${load[@]}" < "$image" > /dev/null; done
  down
  mkdir -p "$build"/blank/{upper,kubelet}
  mv "$dir/hosts/cp1/containerd" "$build/blank/"
  rm -r "$dir/hosts" "$build/images"
}

# make_build BASE
make_build() {
  echo "lab: building hosts with Kubernetes $kubernetes and etcd $etcd_version" >&2
  rm -rf "$build" "$1.draft"
  { download kubernetes "$kubernetes" && download etcd "$etcd_version"; } > /dev/null &
  [ -e "$1" ] || { "$here/build-base" "$1.draft" "$cache/key.pub" "${packages[@]}" && mv "$1.draft" "$1"; }
  wait $!
  make_root "$1"
  make_blank_disk
  touch "$build/complete"
}

# unless_present PATH COMMAND...: labs that share a cache take turns to fill it.
unless_present() {
  [ -e "$1" ] || (
    flock 9
    # The hosts that a build boots must not inherit the lock.
    [ -e "$1" ] || "${@:2}" 9>&-
  ) 9> "$cache/lock"
}

# Sets $build, and links its parts into $dir.
build() {
  local base part
  mkdir -p "$dir" "$cache"/{bases,builds}
  unless_present "$cache/key.pub" ssh-keygen -q -t ed25519 -N '' -f "$cache/key"
  [ "$cache" = "$dir" ] || cp "$cache"/key{,.pub} "$dir/"
  base=$cache/bases/$(checksum "${packages[*]}" bin/build-base rootfs docker/rootfs)
  build=$cache/builds/$kubernetes-$(checksum "$base $next $engine $etcd_version $crictl" bin/build.sh)
  for part in root blank next; do ln -sfn "$build/$part" "$dir/$part"; done
  ln -sfn "$cache/downloads/kubernetes-$kubernetes" "$dir/kubernetes"
  unless_present "$build/complete" make_build "$base"
}
