# Prints what is public in each of $PATHS that exists. For those that are among $KEY_PATHS too, it hashes the keys.
printf '%s\n' "$PATHS" | while read -r path; do
  [ -f "$path" ] || continue
  print_section "$path"
  [ -s "$path" ] || echo empty
  case "$KEY_PATHS " in *" $path "*)
    # Line ends, comments and the order of the keys make no difference.
    keys=$(sed 's/#.*//' "$path" | tr -d "\"' \r\t" | { grep -oE '(secret|endpoint):[^,}]+' || :; } | sort -u)
    [ -n "$keys" ] || keys=$(tr -d ' \r\t\n' < "$path")
    echo "keys $(printf %s "$keys" | sha256sum | cut -c1-64)"
    ;;
  esac
  case $path in
    *.conf)
      echo "server $(kubeconfig_value "$path" server)"
      kubeconfig_certificate "$path" client-certificate-data
      ;;
    *) sed -n '/BEGIN \(CERTIFICATE\|.*PUBLIC KEY\)/,/END /p' "$path" ;;
  esac
done
