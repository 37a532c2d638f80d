# Docker's images and containers.

container_id() { docker inspect --type container --format '{{.Id}}' -- "$1" 2> /dev/null || :; }

# It came with Docker 18.09. An older one prints the help of `docker system`.
has_dial_stdio() { docker system dial-stdio --help < /dev/null 2> /dev/null | grep -q 'Usage:.*dial-stdio'; }

curl_docker() (
  socket=${DOCKER_HOST:-unix:///var/run/docker.sock}
  curl -q -sS --noproxy '*' --unix-socket "${socket#unix://}" "$@"
)

# In a container with no network, the image's confd must write a configuration that names the API's port.
try_confd() {
  docker run --rm --network none -e CP_HOSTS=192.0.2.1 --entrypoint sh -- "$1" -c \
    "$RKE_CONFD -onetime -backend env && grep -q 192.0.2.1:6443 $RKE_NGINX_CONFIG" >&2 && return
  echo "the confd in $1 does not write nginx's configuration on this host" >&2
  return 1
}
