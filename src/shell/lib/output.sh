# What scripts print.

# Starts a named section of the output. $MARK is random, so no file's content can imitate this line.
print_section() { printf '\n%s %s\n' "$MARK" "$1"; }

# print_file SECTION PATH: prints nothing if there is no such file.
print_file() {
  [ -f "$2" ] || return 0
  print_section "$1"
  cat "$2"
}

# print_files PATH...: three lines for each file and directory there, with links followed. They are its status, and its
# path and its content in base64. A broken link fails.
print_files() (
  find -L "$@" \( -type f -o -type d -o -type l \) -exec sh -ec 'for path; do
    stat -Lc %f:%u:%U:%g:%G:%Y "$path"
    printf %s "$path" | base64 -w0
    echo
    [ -d "$path" ] || base64 -w0 < "$path"
    echo
  done' sh {} +
)

# A file may hold a key beside its certificates, and that stays on the host.
print_certificates() { sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$1"; }

# kubeconfig_value PATH KEY: one value, so that the file's keys stay on the host.
kubeconfig_value() { sed -n "s/^ *$2: *//p" "$1" 2> /dev/null | head -n 1 | tr -d "\"'\r"; }

# kubeconfig_certificate PATH KEY
kubeconfig_certificate() { kubeconfig_value "$1" "$2" | base64 -d 2> /dev/null || :; }

kubeconfig_servers() { grep '^[ -]*server:' "$1" || :; }

fail_with() {
  echo "$*" >&2
  exit 1
}
