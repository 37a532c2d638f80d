# Prints by how many KiB etcd's data exceeds the free space in $STATE, if the two are on different disks.
[ -d "$ETCD_DATA" ] && [ "$(stat -Lc %d "$(existing_directory "$STATE")")" != "$(stat -Lc %d "$ETCD_DATA")" ] || exit 0
echo $(($(du -skH "$ETCD_DATA" | cut -f1) - $(free_kib "$STATE")))
