# Prints which files hold credentials, and where copies of etcd's data lie. $PATHS are further files to look at.
# It prints no key, and follows no link that a user could aim anywhere.
newline='
'
matches() { grep -qIE -e "$2" -- "$1"; }

{
  printf '%s\n' "$PATHS"
  # A database holds keys too, and is data all the same. find fails for each directory that the host lacks.
  find "$KUBERNETES_DIR" "$ETCD_SSL_DIR" "$CNI_CONFIG_DIR" "$CALICO_DIR" "$KUBELET_DIR/pki" "$KUBELET_DIR/kubeconfig" \
    "$STATE/aside" "$STATE/backups" \( -name member -o -path "*$newline*" \) -prune -o -type f -size -1025k ! -name '*.db' -print || :
  find /root /root/.kube /home/*/ /home/*/.kube -maxdepth 1 -type f -size -1025k ! -path "*$newline*" || :
} 2> /dev/null | sort -u | while read -r path; do
  [ -f "$path" ] || continue
  if [ "${path##*/}" = pki.tar ]; then
    kind=archive
  elif matches "$path" '^clusters:|"clusters"' && matches "$path" 'server"?:'; then
    kind=kubeconfig
  elif matches "$path" 'kind"?: *"?EncryptionConfig'; then
    kind=encryption
  elif matches "$path" '^-----BEGIN .*PRIVATE KEY-----'; then
    kind=key
  elif matches "$path" '^[ -]*(token|tlsBootstrapToken|certificateKey): *[^ ]|^ *[Pp]assword *[=:]' || [ "${path%tokens.csv}" != "$path" ]; then
    kind=token
  else
    continue
  fi
  print_section "$kind $path"
  file_sha256 "$path"
  [ "$kind" != kubeconfig ] || grep -oE '\bserver"?:|certificate-authority-data"?: *"?[A-Za-z0-9+/=]+' "$path" || :
done

print_section data
for directory in "$STATE"/backups/* /var/backups/etcd-* "$KUBEADM_BACKUPS_DIR"/kubeadm-backup-etcd-*; do
  [ ! -d "$directory" ] || echo "$directory"
done
find "$STATE/aside" "$DEFAULT_ETCD_DIR"* -type d -name 'member*' -prune -print 2> /dev/null || :
print_section state
echo "$STATE"
