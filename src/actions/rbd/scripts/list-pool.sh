# Standard input is the key. Left to itself, rbd tries a silent monitor for five minutes.
PATH=$UNIT_PATH
timeout 10 rbd ls --pool "$POOL" --id "$ADMIN_ID" -m "$MONITORS" --keyfile - > /dev/null
