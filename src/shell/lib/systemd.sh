# What has become of a unit. `systemctl start` succeeds even for a service that exits at once.

# unit_property UNIT PROPERTY
unit_property() { systemctl show -p "$2" -- "$1" | cut -d= -f2-; }

# The same process is there a second later. A one-shot job has none, and only has to end well.
unit_stays_up() (
  process=$(unit_property "$1" MainPID)
  [ "$process" = 0 ] || [ -z "$process" ] || sleep 1
  case $(unit_property "$1" ActiveState) in
    active | reloading) [ "$(unit_property "$1" MainPID)" = "$process" ] ;;
    inactive) [ "$(unit_property "$1" Type)" = oneshot ] && [ "$(unit_property "$1" Result)" = success ] ;;
    *) false ;;
  esac
)

require_unit_up() {
  unit_stays_up "$1" && return
  echo "$1 does not stay running:" >&2
  journalctl -q -u "$1" -n 5 -o cat >&2 || :
  return 1
}

# The path of systemd's program that listens on sockets. Older releases have the second or the third.
socket_listener() {
  command -v systemd-socket-activate || command -v /usr/lib/systemd/systemd-activate || command -v /lib/systemd/systemd-activate
}
