# shellcheck shell=sh disable=SC2154
# Prints what a survey needs beyond a host's facts, in sections that start with $mark. It prints no key.
section() { printf '\n%s %s\n' "$mark" "$1"; }

section running
pod_processes etcd
section twins
grep -ls -e '--initial-advertise-peer-urls' "$live_dir"/* | grep -vxF "$live_dir/etcd.yaml" || :
section data-kib
du -skH "$data/member" 2> /dev/null | cut -f1
section free-kib
while [ ! -d "$data" ]; do data=$(dirname "$data"); done
df -Pk "$data" | awk 'NR == 2 { print $4 }'
for path in /etc/kubernetes/pki/*.crt /etc/kubernetes/pki/etcd/*.crt /var/lib/kubelet/pki/kubelet-client-current.pem \
  "$etcd_ca" "$etcd_certificate" "$etcd_client_certificate"; do
  [ -f "$path" ] || continue
  section "$path"
  sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$path"
done
for name in admin controller-manager scheduler kubelet; do
  [ -f "/etc/kubernetes/$name.conf" ] || continue
  section "/etc/kubernetes/$name.conf"
  sed -n 's/^ *client-certificate-data: *//p' "/etc/kubernetes/$name.conf" | head -n 1 | base64 -d 2> /dev/null || :
done
