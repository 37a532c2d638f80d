print_section data-kib
du -skH "$DATA" | cut -f1
print_section free-kib
free_kib "$KUBEADM_BACKUPS_DIR"
