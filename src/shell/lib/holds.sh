# What keeps a Kubernetes package at its version: apt's holds, and the locks of versionlock.

# kubeadm and kubelet may bring the last two along.
kubernetes_packages() { printf '%s\n' kubeadm kubelet kubectl cri-tools kubernetes-cni; }

# Prints each package that versionlock locks, and what `versionlock delete` takes to remove that lock.
# An entry that only excludes a version is no lock.
version_locks() (
  manager=$(package_manager)
  if ! listed=$("$manager" -q versionlock list 2>&1); then
    case $listed in *'No such command'*) exit 0 ;; esac # The plugin is not installed.
    fail_with "\`$manager versionlock list\` failed: $listed"
  fi
  if [ "$manager" = dnf5 ]; then
    echo "$listed" | awk '/^Package name: / { name = $3 } $1 == "evr" && $2 != "!=" && $2 != "<>" { print name, name }'
  else
    for name in $(kubernetes_packages); do
      echo "$listed" | sed -nE "s/^([0-9]+:)?$name-[0-9][^ ]*\$/$name &/p"
    done
  fi
)

# Prints the installed Kubernetes packages that are held or locked.
held_packages() (
  manager=$(package_manager)
  if [ "$manager" = apt-get ]; then held=$(apt-mark showhold); else held=$(version_locks); fi
  for name in $(kubernetes_packages); do
    if is_installed "$name" && echo "$held" | cut -d' ' -f1 | grep -qxF "$name"; then echo "$name"; fi
  done
)

# hold_packages NAME...: holds each at the version that is installed, and at no other.
# shellcheck disable=SC2086
hold_packages() (
  [ $# != 0 ] || exit 0
  manager=$(package_manager)
  [ "$manager" != apt-get ] || exec apt-mark hold "$@"
  set -f
  locks=$(version_locks)
  outdated=$(for name; do echo "$locks" | sed -n "s/^$name //p"; done | sort -u)
  [ -z "$outdated" ] || "$manager" versionlock delete $outdated
  # With a bare name, dnf 4 refuses a package of which any version is excluded.
  installed=$(rpm -q --qf '%{NAME}-%{VERSION}\n' "$@")
  "$manager" "$(ignore_excludes)" versionlock add $installed
)
