# Lays $FILE over the confd of the image $BASE. The result gets its $NAME only once it has passed.
container=$(docker create -- "$BASE")
trap 'docker rm -v "$container" > /dev/null; rm -f "$FILE"' EXIT
docker cp "$FILE" "$container:$RKE_CONFD" > /dev/null
draft=$(docker commit --change "LABEL $LABEL" "$container")
docker rm -v "$container" > /dev/null
trap - EXIT
rm -f "$FILE"
try_confd "$draft" || { docker rmi "$draft" > /dev/null || :; exit 1; }
docker tag "$draft" "$NAME"
