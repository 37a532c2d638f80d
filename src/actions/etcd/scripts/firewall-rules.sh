#!/bin/sh
# start|stop PORT: keeps the addresses in etcd-fence.addresses away from etcd's client port.
# Their API servers are from before a restore, and would write to the old cluster and to the restored one.
# To lift the fence: systemctl disable --now runbook-etcd-fence
set -eu
port=$2 list=/etc/runbook/etcd-fence.addresses

with_nft() {
  {
    echo 'table inet runbook_etcd_fence; delete table inet runbook_etcd_fence'
    [ "$1" = start ] || exit 0
    echo 'table inet runbook_etcd_fence { chain input { type filter hook input priority -10; }; }'
    while read -r address; do
      case $address in *:*) family=ip6 ;; *) family=ip ;; esac
      echo "add rule inet runbook_etcd_fence input $family saddr $address tcp dport $port drop"
    done < "$list"
  } | nft -f -
}

with_iptables() {
  while read -r address; do
    case $address in *:*) tool=ip6tables ;; *) tool=iptables ;; esac
    rule() { "$tool" -w "$1" INPUT -s "$address" -p tcp --dport "$port" -j DROP; }
    while rule -D 2> /dev/null; do :; done
    [ "$1" != start ] || rule -I
  done < "$list"
}

if command -v nft > /dev/null; then with_nft "$1"; else with_iptables "$1"; fi
