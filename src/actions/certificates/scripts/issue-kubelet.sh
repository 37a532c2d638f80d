# Prints a kubeconfig for $NAME. Before 1.22, the command is kubeadm's alpha.
issue() { kubeadm kubeconfig user "$@" || kubeadm alpha kubeconfig user "$@"; }
with_config issue --org system:nodes --client-name "$NAME"
