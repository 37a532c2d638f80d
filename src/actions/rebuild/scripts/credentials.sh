# Has kubeadm issue this node's certificates and kubeconfigs, from the CAs that are in place.
# With $SERVER, each kubeconfig names that.
for name in admin kubelet controller-manager scheduler super-admin; do rm -f "$KUBERNETES_DIR/$name.conf"; done
for phase in certs kubeconfig; do printf %s "$CONFIG" | with_config kubeadm init phase "$phase" all >&2; done
# A node that has joined has none.
rm -f "$KUBERNETES_DIR/super-admin.conf"

pair=$(for key in client-certificate-data client-key-data; do kubeconfig_certificate "$KUBELET_KUBECONFIG" "$key"; done)
printf '%s\n' "$pair" | install_kubelet_certificate
for name in ${SERVER:+admin kubelet controller-manager scheduler}; do
  edited=$(sed "s|^\( *server:\).*|\1 $SERVER|" "$KUBERNETES_DIR/$name.conf")
  printf '%s\n' "$edited" | replace_content "$KUBERNETES_DIR/$name.conf"
done
[ -z "$ROOT_KUBECONFIG" ] || [ -e "$ROOT_KUBECONFIG" ] || put_file "$ROOT_KUBECONFIG" 600 < "$ADMIN_KUBECONFIG"
systemctl daemon-reload
enable_kubelet
