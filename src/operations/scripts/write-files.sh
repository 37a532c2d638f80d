# Each line of standard input has a verb, and a path and a content in base64.
# After a failure, such as a full disk, the node must not stay stopped.
trap '[ $? = 0 ] || [ -z "$RESTARTS" ] || systemctl start "$KUBELET_UNIT"' EXIT
while read -r verb path content; do
  path=$(printf %s "$path" | base64 -d)
  [ "$verb" != write ] || [ ! -L "$path" ] || path=$(readlink -f "$path")
  copy_aside "$path"
  case $verb in
    write)
      mkdir -p "${path%/*}"
      printf %s "$content" | base64 -d | replace_content "$path"
      ;;
    link) ln -sfn "$(printf %s "$content" | base64 -d)" "$path" ;;
    remove)
      rm -f "$path"
      rmdir "${path%/*}" 2> /dev/null || :
      ;;
  esac
done
