docker version > /dev/null
docker image inspect --format '{{json .}}' -- "$NAME" 2> /dev/null || :
