# Prints what there is to know of the proxy. It starts no container.
# Docker gives a container's file as a tar archive. Its start is enough.
print_archive() { docker cp -L "$1" - 2> /dev/null | head -c 32768 | base64; }

docker version > /dev/null
print_section architecture
uname -m
print_section container
docker inspect --type container --format '{{json .}}' "$RKE_PROXY" 2> /dev/null || exit 0
print_section confd
print_archive "$RKE_PROXY:$RKE_CONFD"
print_section log
docker logs --tail 200 "$RKE_PROXY" 2>&1 || :
print_section ca
cat "$CA" 2> /dev/null || { print_section kubelet-ca && print_archive "kubelet:$CA"; }
