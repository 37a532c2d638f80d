# shellcheck shell=bash disable=SC2154
# Restoring quorum after a replacement, against a script that checks nothing.

lose_quorum() {
  lab kube cp2 create configmap precious > /dev/null
  lab stop cp3
  lab stop cp4
  while lab etcd cp2 endpoint health &> /dev/null; do sleep 0.5; done
}

# until_it_serves NAME FUNCTION ARGUMENT...: the function's time until the survivor's API server takes a write.
until_it_serves() {
  local name=$1 started job
  lose_quorum
  started=$EPOCHREALTIME
  "$2" "$name, whole" "${@:3}" &
  job=$!
  until [ "$(lab on cp2 curl -skm 1 https://127.0.0.1:6443/readyz)" = ok ] && lab kube cp2 create configmap after &> /dev/null; do
    ((EPOCHSECONDS - ${started%.*} < 300)) || fail "the API does not serve after $name"
    sleep 0.25
  done
  awk "BEGIN { print $EPOCHREALTIME - $started }" >> "$work/$name.seconds"
  wait "$job"
  cp "$work/$name, whole.kb" "$work/$name.kb"
  lab kube cp2 get configmap precious > /dev/null
}

# restore_by_script NAME
restore_by_script() { until_it_serves "$1" timed "$lab" run "$here/bare-restore" "$(lab path)" cp2 "$(lab address cp2)"; }

# restore_by_runbook NAME
restore_by_runbook() { until_it_serves "$1" apply_on_lab restore-etcd-quorum -e fenced=cp3,cp4; }
