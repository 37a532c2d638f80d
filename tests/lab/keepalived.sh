# shellcheck shell=sh
# ADDRESS PRIORITY: keepalived holds the API's address on one node whose API server answers.
cat > /etc/keepalived/check_apiserver.sh << 'CHECK'
#!/bin/sh
exec curl -sfk --max-time 2 -o /dev/null https://localhost:6443/healthz
CHECK
chmod 755 /etc/keepalived/check_apiserver.sh
cat > /etc/keepalived/keepalived.conf << CONFIG
global_defs {
  enable_script_security
  script_user root
}
vrrp_script check_apiserver {
  script /etc/keepalived/check_apiserver.sh
  interval 2
  weight -20
  fall 2
  rise 2
}
vrrp_instance api {
  state BACKUP
  interface eth0
  virtual_router_id 51
  priority $2
  virtual_ipaddress {
    $1
  }
  track_script {
    check_apiserver
  }
}
CONFIG
systemctl -q enable --now keepalived
