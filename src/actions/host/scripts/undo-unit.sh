# A unit that does not start may be waiting for an earlier change to be undone, so that is judged after the last undo.
for verb in $VERBS; do systemctl "$verb" -- "$UNIT" || [ "$verb" = start ]; done
