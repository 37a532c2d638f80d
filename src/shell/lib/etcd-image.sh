# Runs etcd's tools from the member's own $IMAGE, with no network, since stock hosts have no etcd tools.
# A service that has no image has them in $TOOLS_DIR on the host.

# Prints the client that has the image and its name for it, or `host` and the directory. It fails if there is none.
find_etcd_programs() { if [ -z "$IMAGE" ]; then echo "host $TOOLS_DIR"; else find_image "$IMAGE"; fi; }
