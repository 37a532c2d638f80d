# shellcheck disable=SC2086
start_pods $PODS
