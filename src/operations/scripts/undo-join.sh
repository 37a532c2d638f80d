# Ends the undo of a join, after the reset.
undo_preparation
# A host that was blank before its join has only copies of the cluster's keys, and keys of its own that nothing uses.
find "$ASIDE" -name member -prune -o -type f \( -name '*.key*' -o -name '*.pem*' -o -path "$ASIDE$KUBERNETES_DIR/*.conf*" \) \
  -exec rm -f {} + 2> /dev/null || [ ! -e "$ASIDE" ]
