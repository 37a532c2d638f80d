# The packages of Kubernetes $VERSION, and the directory in which its binaries wait.

upgrade_dir() { echo "$STATE/upgrade/$VERSION"; }

clear_upgrade_dir() {
  rm -rf "$(upgrade_dir)"
  rmdir "$STATE/upgrade" 2> /dev/null || :
}

is_debian_package() { dpkg-query -W -f '${db:Status-Status}' "$1" 2> /dev/null | grep -qx installed; }

# Prints the command that manages kubeadm's package, or nothing if kubeadm is from none.
package_manager() {
  if has_command dpkg-query && is_debian_package kubeadm; then
    echo apt-get
  elif has_command rpm && rpm -q kubeadm > /dev/null; then
    case $(readlink -f "$(command -v dnf)") in */dnf5) echo dnf5 ;; '') echo yum ;; *) echo dnf ;; esac
  fi
}

is_installed() { if [ "$(package_manager)" = apt-get ]; then is_debian_package "$1"; else rpm -q "$1" > /dev/null; fi; }

# The option that lifts `exclude=` lines, which kubeadm's guide puts in the repository file.
ignore_excludes() { if [ "$(package_manager)" = dnf5 ]; then echo '--setopt=disable_excludes=*'; else echo --disableexcludes=all; fi; }

# Prints each installed package at the new version, as its manager names that.
wanted_packages() (
  for name in kubeadm kubelet kubectl; do
    is_installed "$name" || continue
    if [ "$(package_manager)" = apt-get ]; then
      found=$(apt-cache madison "$name" | awk -v wanted="${VERSION#v}-" 'index($3, wanted) == 1 { print $3; exit }')
      echo "$name=${found:?no repository has $name ${VERSION#v}}"
    else
      echo "$name-${VERSION#v}"
    fi
  done
)

# install_packages ARGUMENT...: whatever holds, locks or excludes them. dnf 5 counts a lock as an exclude.
install_packages() (
  export DEBIAN_FRONTEND=noninteractive
  manager=$(package_manager)
  case $manager in
    apt-get) apt-get install -qy --allow-change-held-packages -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@" ;;
    dnf5) dnf5 "$(ignore_excludes)" install -y "$@" ;;
    *) "$manager" "$(ignore_excludes)" --disableplugin=versionlock install -y "$@" ;;
  esac
)

# require_version COMMAND...: it must print $VERSION.
require_version() (
  said=$("$@" 2>&1) || fail_with "$1 does not run here: $said"
  case " ${said%%[-+]*}" in *" $VERSION") ;; *) fail_with "$1 is $said, not $VERSION" ;; esac
)
