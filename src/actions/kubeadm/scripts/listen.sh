# Accepts and closes connections on each of $ADDRESSES until standard input ends, or for $LIFETIME seconds at most.
program=$(socket_listener)
# An IPv6 address has brackets.
set -f --
for address in $ADDRESSES; do set -- "$@" -l "$address"; done
timeout "$LIFETIME" "$program" -a "$@" true < /dev/null >&2 &
listener=$!
cat > /dev/null
kill "$listener" 2> /dev/null || :
wait "$listener" || :

# A try whose connection was cut may have left its listener, and kubeadm needs the ports.
for address in $ADDRESSES; do
  retry_for "$LIFETIME" port_is_free "${address##*:}" || fail_with "something still listens on port ${address##*:}"
done
