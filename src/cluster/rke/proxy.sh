# shellcheck shell=sh disable=SC2154
# Prints what there is to know of the proxy, in sections that start with $mark. It starts no container.
section() { printf '\n%s %s\n' "$mark" "$1"; }
file_in() { docker cp -L "$1" - 2> /dev/null | tar -xO 2> /dev/null || :; }

docker version > /dev/null
section architecture
uname -m
section container
docker inspect --type container --format '{{json .}}' nginx-proxy 2> /dev/null || exit 0
section confd
file_in "nginx-proxy:$confd" | head -c 64 | base64
section log
docker logs --tail 200 nginx-proxy 2>&1 || :
section ca
cat /etc/kubernetes/ssl/kube-ca.pem 2> /dev/null || file_in kubelet:/etc/kubernetes/ssl/kube-ca.pem
