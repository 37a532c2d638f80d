# Prints what this host has to spare for a scratch etcd and API server.
print_section directory
echo "$STATE"
print_section disk-kib
free_kib "$STATE"
print_section memory-kib
awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo
print_section listener
listener=$(socket_listener) || :
echo "$listener"
print_section proxy
proxy=$(command -v /usr/lib/systemd/systemd-socket-proxyd || command -v /lib/systemd/systemd-socket-proxyd) || :
echo "$proxy"
print_section missing
[ -n "$listener" ] || echo systemd-socket-activate
[ -n "$proxy" ] || echo systemd-socket-proxyd
for program in unshare nsenter flock setsid ip; do has_command "$program" || echo "$program"; done
print_section port
port=$FIRST_PORT
while port_is_open "$port"; do port=$((port + 1)); done
echo "$port"
