# What scripts print.

# Starts a named section of the output. $MARK is random, so no file's content can imitate this line.
print_section() { printf '\n%s %s\n' "$MARK" "$1"; }

# print_file SECTION PATH: prints nothing if there is no such file.
print_file() {
  [ -f "$2" ] || return 0
  print_section "$1"
  cat "$2"
}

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
