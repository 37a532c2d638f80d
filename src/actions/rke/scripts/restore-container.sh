docker version > /dev/null
[ -n "$(container_id "$OLD")" ] || fail_with "the old container has been deleted, so the new one stays"
if [ "$(container_id "$RKE_PROXY")" != "$OLD" ]; then
  [ -z "$(container_id "$RKE_PROXY")" ] || docker rm -f -v "$RKE_PROXY" > /dev/null
  docker rename "$OLD" "$RKE_PROXY"
fi
docker update --restart "$RESTART_POLICY" "$OLD" > /dev/null
[ -z "$WAS_RUNNING" ] || docker start "$OLD" > /dev/null
