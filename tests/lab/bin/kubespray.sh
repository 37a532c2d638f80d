# shellcheck shell=bash disable=SC2154
# Lays hosts out with the files, names and units of Kubespray 2.16 to 2.30, which itself needs the internet.
# Sourced by `lab`, which sets $here, $dir, $engine, $cni_template, $control_planes and $members.

ssl=/etc/ssl/etcd/ssl

# urls PORT HOST...
urls() {
  local port=$1 name all=()
  shift
  for name; do all+=("https://$(address "$name"):$port"); done
  (IFS=, && echo "${all[*]}")
}

# issue_certificates ISSUER HOST...: under ISSUER's CA, which is minted if it has none.
issue_certificates() {
  local issuer=$1 name names=DNS:localhost,DNS:etcd.kube-system.svc,IP:127.0.0.1
  shift
  for name in "${members[@]}" "$@"; do names+=",DNS:$name,IP:$(address "$name")"; done
  on "$issuer" sh -es "$ssl" "$names" "$@" < "$here/../kubespray/certificates.sh"
}

# copy_certificates ISSUER HOST: a member gets all files. Another control plane gets its own, and links for the others'.
copy_certificates() {
  local name=$2 other files=(.)
  [ "$1" != "$name" ] || return 0
  [[ " ${members[*]} " == *" $name "* ]] || files=(ca.pem "node-$name.pem" "node-$name-key.pem")
  on "$1" tar -C $ssl -cf - "${files[@]}" | on "$name" sh -ec "mkdir -p $ssl; chmod 700 $ssl; tar -C $ssl -xf -"
  for other in "${control_planes[@]}"; do
    on "$name" sh -ec "cd $ssl; for end in .pem -key.pem; do [ -e node-$other\$end ] || ln -s node-$name\$end node-$other\$end; done"
  done
}

# install_member HOST NAME STATE INITIAL_CLUSTER
install_member() {
  local name=$1 fill=(sed -e "s/@HOST@/$1/; s/@NAME@/$2/; s/@STATE@/$3/; s|@CLUSTER@|$4|; s/@ADDRESS@/$(address "$1")/"
    -e "s/@ETCD@/$etcd_version-0/")
  "${fill[@]}" "$here/../kubespray/etcd.env" | on "$name" sh -c 'cat > /etc/etcd.env'
  "${fill[@]}" "$here/../kubespray/etcd-$engine.service" | on "$name" sh -c 'cat > /etc/systemd/system/etcd.service'
  (cd "$(download etcd "$etcd_version")" && tar -cf - etcd*) |
    on "$name" sh -ec 'tar -C /usr/local/bin -xf -; install -d -m 700 /var/lib/etcd'
  [ "$engine" != docker ] || "${fill[@]}" "$here/../kubespray/etcd-docker" | on "$name" sh -c 'cat > /usr/local/bin/etcd'
  on "$name" sh -ec 'systemctl daemon-reload; systemctl -q enable etcd; systemctl start --no-block etcd'
}

install_members() {
  local at cluster=() name
  issue_certificates "${members[0]}" "${members[@]}" "${control_planes[@]}"
  for name in "${members[@]}" "${control_planes[@]}"; do copy_certificates "${members[0]}" "$name"; done
  for at in "${!members[@]}"; do cluster+=("etcd$((at + 1))=$(urls 2380 "${members[at]}")"); done
  for at in "${!members[@]}"; do
    install_member "${members[at]}" "etcd$((at + 1))" new "$(IFS=, && echo "${cluster[*]}")"
  done
  for name in "${members[@]}"; do within 60 etcd "$name" endpoint health; done
  for name in "${members[@]}"; do
    on "$name" sed -i s/_STATE=new/_STATE=existing/ /etc/etcd.env
    [[ " ${control_planes[*]} " == *" $name "* ]] || on "$name" sh -ec 'systemctl -q disable --now kubelet; rm /usr/local/bin/kube*'
  done
  each link_pki "${control_planes[@]}" "${workers[@]}"
}

link_pki() { on "$1" sh -ec 'mkdir -p /etc/kubernetes/ssl; ln -s /etc/kubernetes/ssl /etc/kubernetes/pki'; }

# Turns the kubeadm configuration on standard input into Kubespray's.
with_external_etcd() {
  local node=$ssl/node-${control_planes[0]}
  sed "/^kind: ClusterConfiguration/a certificatesDir: /etc/kubernetes/ssl\\
apiServer: {certSANs: [localhost, 127.0.0.1]}\\
etcd: {external: {endpoints: [$(urls 2379 "${members[@]}" | sed 's/[^,]\+/"&"/g')], caFile: $ssl/ca.pem, certFile: $node.pem, keyFile: $node-key.pem}}"
}

use_loopback() {
  on "$1" sh -ec "sed -i 's|server: .*|server: https://127.0.0.1:6443|' /etc/kubernetes/*.conf; systemctl restart kubelet"
}

install_proxy() {
  local name servers=
  for name in "${control_planes[@]}"; do servers+="    server $(address "$name"):6443;\n"; done
  sed "s/@SERVERS@/$servers/" "$here/../kubespray/nginx.conf" | on "$1" sh -ec 'mkdir -p /etc/nginx; cat > /etc/nginx/nginx.conf'
  on "$1" sh -ec 'mkdir -p /etc/kubernetes/manifests; cat > /etc/kubernetes/manifests/nginx-proxy.yml' \
    < "$here/../kubespray/nginx-proxy.yml"
  within 60 on "$1" curl -sf http://127.0.0.1:8081/healthz
}

prepare_as_kubespray() { on "$1" sh -es "$cni_template" < "$here/../kubespray/prepare.sh"; }
install_control_plane_extras() { on "$1" sh -es < "$here/../kubespray/control-plane.sh"; }
install_member_extras() { on "$1" sh -es "$1" "$ssl" < "$here/../kubespray/member.sh"; }

# kubelet reads Kubespray's two files in place of kubeadm's.
install_kubelet() {
  on "$1" sh -es "$1" "$(address "$1")" < "$here/../kubespray/kubelet.sh"
}

finish_as_kubespray() {
  local first=${control_planes[0]}
  each install_proxy "${workers[@]}"
  each install_kubelet "${control_planes[@]}" "${workers[@]}"
  each use_loopback "${control_planes[@]}" "${workers[@]}"
  each install_control_plane_extras "${control_planes[@]}"
  each install_member_extras "${members[@]}"
  kube "$first" -n kube-system get cm kube-proxy -o yaml | sed 's|server: .*|server: https://127.0.0.1:6443|' |
    kube "$first" replace -f -
  kube "$first" -n kube-system delete pod -l k8s-app=kube-proxy
}

# provision HOST VIA NAME: what cluster.yml does for a blank host that is last in both groups. VIA is first in them.
provision() {
  local name=$1 via=$2 cluster key join
  members=("$name") control_planes=()
  ! on "$via" systemctl -q is-enabled docker || engine=docker
  etcd_version=$(etcd "$via" endpoint status -w json | jq -r '.[0].Status.version')
  issue_certificates "$via" "$name"
  copy_certificates "$via" "$name"
  within 60 etcd "$via" member add "$3" --peer-urls "$(urls 2380 "$name")"
  cluster=$(etcd "$via" member list -w json | jq -r --arg name "$3" '[.members[] | "\(.name // $name)=\(.peerURLs[0])"] | join(",")')
  install_member "$name" "$3" existing "$cluster"
  within 60 etcd "$name" endpoint health
  link_pki "$name"
  prepare_as_kubespray "$name"
  key=$(on "$via" sh -c 'kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get cm kubeadm-config \
    -o jsonpath={.data.ClusterConfiguration} > /root/upload.yaml && kubeadm init phase upload-certs --upload-certs --config /root/upload.yaml' | tail -n 1)
  read -ra join < <(on "$via" kubeadm token create --print-join-command)
  join[2]=$(address "$via"):6443
  on "$name" "${join[@]}" --control-plane --certificate-key "$key" --ignore-preflight-errors=ExternalEtcdVersion
  install_kubelet "$name"
  use_loopback "$name"
  install_control_plane_extras "$name"
  kube "$via" -n kube-system delete secrets --field-selector type!=kubernetes.io/service-account-token --ignore-not-found
}
