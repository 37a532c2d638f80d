# Prints a kubeconfig for $NAME. Before 1.22, the command is kubeadm's alpha.
# shellcheck disable=SC2317 # with_config calls it.
issue() { kubeadm kubeconfig user "$@" || kubeadm alpha kubeconfig user "$@"; }
with_config issue --org system:nodes --client-name "$NAME"
