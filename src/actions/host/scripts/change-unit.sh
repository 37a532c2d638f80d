for verb in $VERBS; do systemctl ${NO_BLOCK:+--no-block} "$verb" -- "$UNIT"; done
[ -z "$MUST_RUN" ] || require_unit_up "$UNIT"
