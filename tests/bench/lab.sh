# shellcheck shell=bash disable=SC2154
# Replacing the lab's dead first node, against a script that makes the same changes and checks nothing.

lab() { "$here/../lab/bin/lab" "$@"; }

assert_replaced() {
  [ "$(lab etcd cp4 member list | awk -F', ' '$2 == "started" && $6 == "false" { print $3 }' | sort | xargs)" = 'cp2 cp3 cp4' ] ||
    fail 'the voters are not cp2, cp3 and cp4'
  [ "$(lab kube cp4 get nodes --no-headers | awk '$2 == "Ready" { print $1 }' | xargs)" = 'cp2 cp3 cp4 w1' ] ||
    fail 'the Ready nodes are not cp2, cp3, cp4 and w1'
}

# Both start from the same state, in which the survivors have their leaders.
kill_first_node() {
  lab up default
  fill_etcd "${ETCD_MB:-0}"
  lab stop cp1
  until lab kube cp2 get --raw /readyz &> /dev/null && lab kube cp3 get --raw /readyz &> /dev/null; do sleep 0.5; done
  while lab kube cp2 -n kube-system get lease kube-controller-manager kube-scheduler | grep -q cp1_; do sleep 0.5; done
}

part_lab() {
  local inside=("$here/../lab/bin/lab" run) replace
  replace=(replace-master -i "$(lab path)/inventory.ini" -e old=cp1 -e new=cp4 --state-dir "$work")
  for _ in $(seq "$rounds"); do
    kill_first_node
    timed 'bare script' "${inside[@]}" "$here/bare-replace" "$(lab path)" "$(lab address cp1)" "$(lab address cp4)" \
      "$(lab address cp2)" "$(lab address cp3)" "$(lab address w1)"
    timed 'then until Ready' "$here/../lab/bin/lab" kube cp2 wait --for=condition=Ready node --all --timeout=120s
    assert_replaced
    tail -qn 1 "$work"/{'bare script','then until Ready'}.seconds | awk '{ sum += $1 } END { print sum }' >> "$work/bare script until Ready.seconds"
    kill_first_node
    timed 'plan with a dead host' "${inside[@]}" "$runbook" plan "${replace[@]}"
    timed replace-master "${inside[@]}" "$runbook" apply "${replace[@]}" --yes
    [ -z "${VERBOSE:-}" ] || cat "$work/log"
    assert_replaced
  done
  lab down
  report 'bare script' "$(figure "$(seconds 'bare script until Ready')") s until the new node is Ready"
  report replace-master "$(against replace-master 'bare script until Ready'), $(against replace-master 'bare script')"
  report 'plan with a dead host'
}

# delay_link SECONDS: holds back what the operator sends, and nothing between the hosts. Sets $delayer to its process.
delay_link() {
  local script=$here/../lab/bin/lab net
  net=$(lab address cp1) && net=${net%.*}
  "$script" run sh -ec "ip tuntap add mode tun far; ip link set far up
    echo 1 > /proc/sys/net/ipv4/conf/far/accept_local
    ip route add default dev far src $net.1 table 9; ip rule add iif lo to $net.0/24 dport 22 table 9"
  "$script" run python3 "$here/delay.py" far "$1" forward &
  delayer=$!
  until "$script" run ip link show far | grep -q LOWER_UP; do sleep 0.1; done
}

part_link() {
  local millis delayer
  for _ in $(seq "$rounds"); do
    for millis in 0 100; do
      kill_first_node
      delay_link "$(figure "$millis / 1000")"
      timed "replace-master at $millis ms" "$here/../lab/bin/lab" run "$runbook" apply replace-master -i "$(lab path)/inventory.ini" \
        -e old=cp1 -e new=cp4 --state-dir "$work" --yes
      [ -z "${VERBOSE:-}" ] || cat "$work/log"
      kill "$delayer"
      assert_replaced
    done
  done
  lab down
  report 'replace-master at 0 ms'
  report 'replace-master at 100 ms' "$(against 'replace-master at 100 ms' 'replace-master at 0 ms')"
}
