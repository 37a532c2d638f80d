#!/bin/bash
# ceph.sh ADDRESS, on a lab host: one monitor, one OSD in memory and the pool `kube`. Prints the admin's key.
set -euo pipefail
exec 3>&1 >&2
address=$1 id=$(cat /proc/sys/kernel/random/uuid) keys=/etc/ceph/ceph.client.admin.keyring

cat > /etc/ceph/ceph.conf << SETTINGS
[global]
fsid = $id
mon host = $address
mon allow pool size one = true
# By default a monitor exits if under 5% of its disk is free, however large that is.
mon data avail crit = 0
osd pool default size = 1
osd pool default pg autoscale mode = off
osd objectstore = memstore
osd crush chooseleaf type = 0
osd class dir = $(echo /usr/lib/*/rados-classes)
SETTINGS
ceph-authtool -C $keys -g -n client.admin --cap mon 'allow *' --cap osd 'allow *'
ceph-authtool -C /tmp/mon.keys -g -n mon. --cap mon 'allow *' --import-keyring $keys
ceph-mon --mkfs -i a --keyring /tmp/mon.keys
systemd-run --unit monitor ceph-mon -f -i a
osd=$(timeout 90 ceph osd create) || { journalctl -u monitor -n 30 && exit 1; }
mkdir -p "/var/lib/ceph/osd/ceph-$osd"
ceph auth get-or-create "osd.$osd" mon 'allow profile osd' osd 'allow *' -o "/var/lib/ceph/osd/ceph-$osd/keyring"
ceph-osd --mkfs -i "$osd"
systemd-run ceph-osd -f -i "$osd"
ceph osd pool create kube 1
timeout 90 rbd pool init kube
ceph auth get-key client.admin >&3
