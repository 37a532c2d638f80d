# shellcheck shell=sh
# Gives every leaf certificate of this host an end in the past. $1 is the key of the cluster's CA, which a worker lacks.
cd /etc/kubernetes/pki || exit
printf '%s\n' "$1" > /run/ca.key

# ended CA: signs the certificate on standard input again.
ended() {
  key=$1.key
  [ "$1" != ca ] || key=/run/ca.key
  openssl x509 -CA "$1.crt" -CAkey "$key" -not_before 20200101000000Z -not_after 20210101000000Z
}

# expire CA FILE...: a key that follows the certificate stays.
expire() {
  ca=$1
  shift
  for file; do
    [ -e "$file" ] || continue
    text=$(ended "$ca" < "$file" && sed -n '/BEGIN.*KEY/,$p' "$file")
    printf '%s\n' "$text" > "$file"
  done
}

expire ca apiserver.crt apiserver-kubelet-client.crt /var/lib/kubelet/pki/kubelet-client-current.pem
expire front-proxy-ca front-proxy-client.crt
expire etcd/ca apiserver-etcd-client.crt etcd/server.crt etcd/peer.crt etcd/healthcheck-client.crt
grep -l client-certificate-data ../*.conf | while read -r file; do
  data=$(sed -n 's/.*client-certificate-data: //p' "$file" | base64 -d | ended ca | base64 -w0)
  sed -i "s|client-certificate-data: .*|client-certificate-data: $data|" "$file"
done
serving=/var/lib/kubelet/pki/kubelet
openssl x509 -in $serving.crt -key $serving.key -not_before 20200101000000Z -not_after 20210101000000Z -out /run/ended.crt
cat /run/ended.crt > $serving.crt
rm /run/ca.key /run/ended.crt
