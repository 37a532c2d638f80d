# shellcheck shell=bash disable=SC2154
# Sets up etcd on hosts of its own, as Kubernetes' guide to a highly available etcd with kubeadm does.
# Sourced by `lab`, which sets $here, $etcd_version, $control_planes and $etcd_hosts.

pki=/etc/kubernetes/pki

# copy_files FROM TO PATH...
copy_files() { on "$1" tar -cf - "${@:3}" 2> /dev/null | on "$2" tar -C / -xf -; }

# install_etcd_pod HOST NAME INITIAL_CLUSTER: only the first host keeps the CA's key.
install_etcd_pod() {
  local name=$1 first=${etcd_hosts[0]} certificate
  sed -e "s/@NAME@/$2/; s|@CLUSTER@|$3|; s/@ADDRESS@/$(address "$name")/g; s/@ETCD@/$etcd_version-0/" \
    -e "s/@VERSION@/v$kubernetes/" "$here/../external-etcd/kubeadm.yaml" | on "$name" sh -c 'cat > /root/kubeadmcfg.yaml'
  [ "$name" = "$first" ] || copy_files "$first" "$name" $pki/etcd/ca.{crt,key}
  for certificate in etcd-ca etcd-server etcd-peer etcd-healthcheck-client apiserver-etcd-client; do
    on "$name" kubeadm init phase certs $certificate --config /root/kubeadmcfg.yaml
  done
  [ "$name" = "$first" ] || on "$name" rm $pki/etcd/ca.key
  on "$name" sh -es < "$here/../external-etcd/kubelet.sh"
  on "$name" kubeadm init phase etcd local --config /root/kubeadmcfg.yaml
}

install_etcd_hosts() {
  local at name cluster=()
  for at in "${!etcd_hosts[@]}"; do cluster+=("infra$at=$(urls 2380 "${etcd_hosts[at]}")"); done
  for at in "${!etcd_hosts[@]}"; do install_etcd_pod "${etcd_hosts[at]}" "infra$at" "$(IFS=, && echo "${cluster[*]}")"; done
  for name in "${etcd_hosts[@]}"; do within 90 etcd "$name" endpoint health; done
  copy_files "${etcd_hosts[0]}" "${control_planes[0]}" $pki/etcd/ca.crt $pki/apiserver-etcd-client.{crt,key}
}

# Points the kubeadm configuration on standard input at those hosts.
with_etcd_hosts() {
  local endpoints client=$pki/apiserver-etcd-client
  endpoints=$(urls 2379 "${etcd_hosts[@]}" | sed 's/[^,]\+/"&"/g')
  sed "/^kind: ClusterConfiguration/a etcd: {external: {endpoints: [$endpoints], caFile: $pki/etcd/ca.crt, certFile: $client.crt, keyFile: $client.key}}"
}
