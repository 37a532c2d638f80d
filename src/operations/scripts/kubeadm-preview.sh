# Runs kubeadm's $COMMANDS where $KUBERNETES_DIR is in memory and holds only the files on standard input.
# It prints the files that are there afterwards. Each is a line with its path and its content, in base64.
# shellcheck disable=SC2016 # The mount ends with this namespace, and no other process ever sees it.
unshare -m sh -ec '
  mount --make-rprivate /
  mount -t tmpfs -o mode=700 preview "$0"
  while read -r path content; do
    path=$(printf %s "$path" | base64 -d)
    mkdir -p "${path%/*}"
    printf %s "$content" | base64 -d > "$path"
  done
  printf "%s\n" "$1" | while read -r command; do kubeadm $command --config "$0/.config" >&2; done
  find "$0" -type f ! -name .config | while read -r path; do
    printf %s "$path" | base64 -w0
    printf " "
    base64 -w0 < "$path"
    echo
  done
' "$KUBERNETES_DIR" "$COMMANDS"
