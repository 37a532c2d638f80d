# shellcheck shell=sh disable=SC2034
# What the scripts that stage a failure share.
pki=/etc/kubernetes/pki
manifests=/etc/kubernetes/manifests
api_server=$manifests/kube-apiserver.yaml
export KUBECONFIG=/etc/kubernetes/admin.conf

save() { mkdir -p /root/saved && cp -a --parents "$@" /root/saved; }
put_back() { for file; do cp -a "/root/saved$file" "$file"; done; }
crash() { pkill -9 "^$1" || :; }
restart_kubelet() { systemctl restart kubelet; }
add_flag() { sed -i "/- kube-apiserver\$/a\\    - $1" "$api_server"; }
# kubelet would wait half a minute for the old process, and keep a failed pod in its back-off.
reload_api_server() { systemctl stop kubelet && crash kube-apiserver && restart_kubelet; }
