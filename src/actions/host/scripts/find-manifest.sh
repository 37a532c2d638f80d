if [ -e "$MANIFESTS_DIR/$POD.yaml" ]; then
  ls -d /var/log/pods/*_"$POD"-*_* > /dev/null
  print_section enabled
elif [ -e "$DISABLED_MANIFESTS_DIR/$POD.yaml" ]; then
  print_section disabled
fi
