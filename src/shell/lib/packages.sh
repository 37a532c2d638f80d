# The packages of Kubernetes $VERSION, and the directory in which its binaries wait.

upgrade_dir() { echo "$STATE/upgrade/$VERSION"; }

clear_upgrade_dir() {
  rm -rf "$(upgrade_dir)"
  rmdir "$STATE/upgrade" 2> /dev/null || :
}

is_debian_package() { dpkg-query -W -f '${db:Status-Status}' "$1" 2> /dev/null | grep -qx installed; }

package_manager() {
  if has_command dpkg-query && is_debian_package kubeadm; then
    echo apt-get
  elif has_command rpm && rpm -q kubeadm > /dev/null; then
    if has_command dnf; then echo dnf; else echo yum; fi
  fi
}

# The Kubernetes project has a repository for each minor version.
repository_files() {
  grep -ls 'core:/stable:/v1\.' /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources /etc/yum.repos.d/*.repo || :
}

# Prints the minor versions that each of those names, and its path.
repository_versions() (
  repository_files | while read -r file; do
    echo "$(grep -o 'core:/stable:/v1\.[0-9]*' "$file" | sed 's|.*/||' | sort -u | paste -sd,) $file"
  done
)

# Prints each installed package at the new version, as its manager names that.
wanted_packages() (
  for name in kubeadm kubelet kubectl; do
    has_command "$name" || continue
    if [ "$(package_manager)" != apt-get ]; then
      echo "$name-${VERSION#v}"
    elif is_debian_package "$name"; then
      found=$(apt-cache madison "$name" | awk -v wanted="${VERSION#v}-" 'index($3, wanted) == 1 { print $3; exit }')
      echo "$name=${found:?no repository has $name ${VERSION#v}}"
    fi
  done
)

# shellcheck disable=SC2086
# shellcheck disable=SC2120
install_packages() (
  export DEBIAN_FRONTEND=noninteractive
  packages=$(wanted_packages)
  if [ "$(package_manager)" = apt-get ]; then
    apt-get install -qy --allow-change-held-packages -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@" $packages
  else
    "$(package_manager)" install -y --disableexcludes=all "$@" $packages
  fi
)

# require_version COMMAND...: it must print $VERSION.
require_version() (
  said=$("$@" 2>&1) || fail_with "$1 does not run here: $said"
  case " ${said%%[-+]*}" in *" $VERSION") ;; *) fail_with "$1 is $said, not $VERSION" ;; esac
)
