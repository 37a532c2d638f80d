# Changes to a new host. Each is recorded in $ASIDE/prepared before it is made, so that the undo needs nothing else.

record_change() (
  umask 077
  mkdir -p "$ASIDE"
  printf '%s\n' "$*" >> "$ASIDE/prepared"
)

is_recorded() { grep -qsxF -e "$*" "$ASIDE/prepared"; }

# Keeps what is at a path, or records that nothing was.
record_path() {
  mkdir -p "${1%/*}"
  if is_recorded new "$1" || is_recorded old "$1"; then return 0; fi
  if [ -e "$1" ]; then copy_aside "$1" && record_change old "$1"; else record_change new "$1"; fi
}

# Records which files a directory has, for the undo to move away those that pods have added.
record_directory() (
  ! is_recorded directory "$1" || exit 0
  for path in "$1"/*; do [ ! -e "$path" ] || record_change present "$path"; done
  record_change directory "$1"
)

# put_file PATH MODE < CONTENT
put_file() {
  record_path "$1"
  replace_content "$1" "$2"
}

put_link() {
  record_path "$1"
  ln -sfn "$2" "$1"
}

sysctl_path() { echo "/proc/sys/$(echo "$1" | tr . /)"; }

set_sysctl() {
  record_change sysctl "$1" "$(cat "$(sysctl_path "$1")")"
  printf '%s\n' "$2" > "$(sysctl_path "$1")"
}

enable_timer() {
  record_change timer "$1"
  systemctl daemon-reload
  systemctl -q enable --now -- "$1"
}

# A module stays loaded, as something else may use it by now.
undo_changes() (
  [ -e "$ASIDE/prepared" ] || exit 0
  tac "$ASIDE/prepared" | while read -r kind rest; do
    case $kind in
      new) rm -f "$rest" ;;
      old) restore_copy "$rest" ;;
      directory) for path in "$rest"/*; do is_recorded present "$path" || set_aside "$path"; done ;;
      sysctl) printf '%s\n' "$(echo "$rest " | cut -d' ' -f2- | sed 's/ $//')" > "$(sysctl_path "${rest%% *}")" ;;
      timer) systemctl -q disable --now -- "$rest" 2> /dev/null || ! systemctl -q is-active -- "$rest" ;;
    esac
  done
)

undo_preparation() (
  [ -e "$ASIDE/prepared" ] || exit 0
  undo_changes
  systemctl daemon-reload
  # Its unit may have started it meanwhile with half of the files, and it would run on without any settings.
  systemctl try-restart "$KUBELET_UNIT" 2> /dev/null || ! systemctl -q is-active "$KUBELET_UNIT" || systemctl stop "$KUBELET_UNIT"
  rm "$ASIDE/prepared"
)
