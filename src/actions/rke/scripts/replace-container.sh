# Keeps the container $OLD under the name $KEPT, and makes its successor from the request in standard input.

# The daemon drops a request whose sender has hung up, so the pipe stays open until the answer is whole.
post_with_docker() {
  body=$(cat)
  pipe=$(mktemp -d)/pipe
  mkfifo "$pipe"
  docker system dial-stdio < "$pipe" >&2 &
  exec 3> "$pipe"
  rm -r "${pipe%/*}"
  printf 'POST /containers/create?name=%s HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: %s\r\n\r\n%s' \
    "$1" "$(printf %s "$body" | wc -c)" "$body" >&3
  wait $! || :
  exec 3>&-
}

# The command line cannot say all that a container may have, so the request goes to Docker's API as it is.
create_from_json() {
  if has_dial_stdio; then
    post_with_docker "$1"
  else
    curl_docker -H 'Content-Type: application/json' --data-binary @- "http://localhost/containers/create?name=$1" >&2
  fi
  [ -n "$(container_id "$1")" ]
}

if [ "$(container_id "$RKE_PROXY")" = "$OLD" ]; then
  # With `always` it would start again with the daemon.
  docker update --restart no "$OLD" > /dev/null
  docker stop -t 3 "$OLD" > /dev/null
  docker rename "$OLD" "$KEPT"
fi
[ -n "$(container_id "$RKE_PROXY")" ] || create_from_json "$RKE_PROXY"
docker start "$RKE_PROXY" > /dev/null
