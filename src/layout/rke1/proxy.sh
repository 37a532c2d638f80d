# Prints what there is to know of the proxy. It starts no container.
file_in() { docker cp -L "$1" - 2> /dev/null | tar -xO 2> /dev/null || :; }

docker version > /dev/null
print_section architecture
uname -m
print_section container
docker inspect --type container --format '{{json .}}' "$RKE_PROXY" 2> /dev/null || exit 0
print_section confd
file_in "$RKE_PROXY:$RKE_CONFD" | head -c 64 | base64
print_section log
docker logs --tail 200 "$RKE_PROXY" 2>&1 || :
print_section ca
cat "$CA" 2> /dev/null || file_in "kubelet:$CA"
