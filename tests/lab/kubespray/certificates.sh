# shellcheck shell=sh
# FOLDER NAMES HOST...: the member's, the admin's and the API server's certificate for each host.
mkdir -p "$1"
chmod 700 "$1"
cd "$1" || exit
printf 'extendedKeyUsage=clientAuth,serverAuth\nbasicConstraints=CA:FALSE\nsubjectAltName=%s\n' "$2" > /tmp/extensions
shift 2
[ -e ca-key.pem ] || openssl req -x509 -newkey rsa:2048 -nodes -keyout ca-key.pem -out ca.pem -days 36500 -subj /CN=etcd-ca 2> /dev/null
for host; do
  for use in member admin node; do
    [ ! -e "$use-$host.pem" ] || continue
    openssl req -newkey rsa:2048 -nodes -keyout "$use-$host-key.pem" -subj "/CN=etcd-$use-$host" 2> /dev/null |
      openssl x509 -req -CA ca.pem -CAkey ca-key.pem -days 36500 -extfile /tmp/extensions -out "$use-$host.pem" 2> /dev/null
  done
done
chmod 640 ./*.pem
