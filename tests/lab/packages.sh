# shellcheck shell=sh
# Puts this host under apt, as the Kubernetes project's repositories do: the programs that run become held packages of
# release $1, and those in /srv/next a repository of release $2, which no source names yet.
# repository RELEASE FOLDER
repository() {
  repository=/srv/core:/stable:/v${1%.*}/deb
  mkdir -p "$repository"
  for name in kubeadm kubelet kubectl; do
    work=$(mktemp -d) deb=${name}_$1-1.1_all.deb
    install -D -t "$work/usr/local/bin" "$2/$name"
    mkdir -m 755 "$work/DEBIAN"
    printf 'Package: %s\nVersion: %s-1.1\nArchitecture: all\nMaintainer: lab\nDescription: lab\n' "$name" "$1" > "$work/DEBIAN/control"
    chmod 755 "$work" && dpkg-deb -Znone -b "$work" "$repository/$deb"
    cat "$work/DEBIAN/control" >> "$repository/Packages"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$deb" "$(wc -c < "$repository/$deb")" \
      "$(sha256sum < "$repository/$deb" | cut -c1-64)" >> "$repository/Packages"
    rm -r "$work"
  done
}
repository "$2" /srv/next
repository "$1" /usr/local/bin
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /srv/next
echo "deb [trusted=yes] file:$repository /" > /etc/apt/sources.list.d/kubernetes.list
dpkg -i "$repository"/*.deb
apt-mark hold kubeadm kubelet kubectl
