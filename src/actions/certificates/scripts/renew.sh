for path in $PATHS; do copy_aside "$path"; done
with_config kubeadm certs renew all
