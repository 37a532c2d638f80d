# shellcheck shell=bash disable=SC2154
# Replacing the lab's dead first node, against a script that makes the same changes and checks nothing.

assert_replaced() {
  [ "$(lab etcd cp4 member list | awk -F', ' '$2 == "started" && $6 == "false" { print $3 }' | sort | xargs)" = 'cp2 cp3 cp4' ] ||
    fail 'the voters are not cp2, cp3 and cp4'
  [ "$(lab kube cp4 get nodes --no-headers | awk '$2 == "Ready" { print $1 }' | xargs)" = 'cp2 cp3 cp4 w1' ] ||
    fail 'the Ready nodes are not cp2, cp3, cp4 and w1'
}

# Both start from the same state, in which the dead node's Leases have expired and the survivors have their leaders.
kill_first_node() {
  lab stop cp1
  sleep 15
  until lab kube cp2 get --raw /readyz &> /dev/null && lab kube cp3 get --raw /readyz &> /dev/null; do sleep 0.5; done
  while lab kube cp2 -n kube-system get lease kube-controller-manager kube-scheduler | grep -q cp1_; do sleep 0.5; done
}

# replace_by_script NAME: the time ends when every node is Ready.
replace_by_script() {
  kill_first_node
  # shellcheck disable=SC2016
  timed "$1" sh -ec '"$0" run "$@"; "$0" kube cp2 wait --for=condition=Ready node --all --timeout=120s' "$lab" "$here/bare-replace" \
    "$(lab path)" "$(lab address cp1)" "$(lab address cp4)" "$(lab address cp2)" "$(lab address cp3)" "$(lab address w1)"
  assert_replaced
}

# replace_by_runbook NAME
replace_by_runbook() {
  kill_first_node
  apply_on_lab "$1" replace-master -e old=cp1 -e new=cp4
  assert_replaced
}

# replace_from_afar NAME SECONDS: holds back what the operator sends by that long, and nothing between the hosts.
replace_from_afar() {
  local net delayer
  net=$(lab address cp1) && net=${net%.*}
  lab run sh -ec "ip tuntap add mode tun far; ip link set far up
    echo 1 > /proc/sys/net/ipv4/conf/far/accept_local
    ip route add default dev far src $net.1 table 9; ip rule add iif lo to $net.0/24 dport 22 table 9"
  "$lab" run python3 "$here/delay.py" far "$2" forward &
  delayer=$!
  until lab run ip link show far | grep -q LOWER_UP; do sleep 0.1; done
  replace_by_runbook "$1"
  kill "$delayer"
}
