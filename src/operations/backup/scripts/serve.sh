#!/bin/sh
# serve.sh LISTENER PROXY PORT: the first process of a PID namespace, so that all the others end with it.
set -eu
listener=$1 proxy=$2 port=$3
# If memory runs short, the kernel kills these and not the control plane.
echo 1000 > /proc/self/oom_score_adj

# require_running NAME PROCESS
require_running() {
  kill -s 0 "$2" 2> /dev/null && return
  echo "the scratch $1 has exited: $(tail -n 3 "$1.log")"
  exit 1
}

# The dots stop if the operator's machine is gone, even if the connection is not closed.
next_dot() {
  [ "$(timeout 60 head -c 1)" = . ]
}

# Restored webhooks and aggregated APIs must not reach the live Services, so there is no network but loopback.
# By default, etcd 3.4 logs to the journal if its parent is process 1.
unshare --net sh -ec 'ip link set lo up; exec ./scratch-etcd --data-dir data --quota-backend-bytes=-1 \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380 --log-outputs=stderr' > etcd.log 2>&1 &
etcd=$!
until grep -qs 'ready to serve client requests' etcd.log; do
  require_running etcd "$etcd"
  next_dot || exit 0
done
# A snapshot keeps its alarms, and an API server that cannot write exits.
[ ! -x etcdctl ] || nsenter -t "$etcd" -n ./etcdctl alarm disarm > /dev/null

set --
while IFS='' read -r flag; do [ -z "$flag" ] || set -- "$@" "$flag"; done < flags
[ ! -s encryption.yaml ] || set -- "$@" --encryption-provider-config=encryption.yaml
nsenter -t "$etcd" -n ./scratch-api "$@" --etcd-servers=http://127.0.0.1:2379 --etcd-compaction-interval=0 \
  --bind-address=127.0.0.1 --secure-port=6443 --advertise-address=192.0.2.1 --endpoint-reconciler-type=none \
  --tls-cert-file=tls.crt --tls-private-key-file=tls.key --client-ca-file=tls.crt --anonymous-auth=false \
  --service-account-issuer=scratch --service-account-key-file=tls.crt --service-account-signing-key-file=tls.key \
  --watch-cache=false --disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook \
  > kube-apiserver.log 2>&1 &
api=$!
# The one way in: a socket on the host's loopback, whose connections go on inside the namespace.
"$listener" -l "127.0.0.1:$port" "$(command -v nsenter)" -t "$etcd" -n "$proxy" 127.0.0.1:6443 > proxy.log 2>&1 &
forwarder=$!

while next_dot; do
  require_running etcd "$etcd"
  require_running kube-apiserver "$api"
  require_running proxy "$forwarder"
done
