# shellcheck shell=sh disable=SC2154
# Prints the server lines of each kubeconfig, and none of its keys, in sections that start with $mark.
for path in /etc/kubernetes/*.conf /var/lib/kubelet/kubeconfig /root/.kube/config /home/*/.kube/config; do
  [ -f "$path" ] || continue
  # Root must not follow a link that a user could aim anywhere.
  case $path in /home/*) [ "$(readlink -f "${path%/.kube/config}")/.kube/config" = "$(readlink -f "$path")" ] || continue ;; esac
  printf '\n%s %s\n' "$mark" "$(readlink -f "$path")"
  grep '^[ -]*server:' "$path" || :
done
