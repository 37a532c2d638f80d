# shellcheck shell=sh disable=SC2154
# Prints an archive of the CA and, for each of $purposes, a certificate and its key. It changes nothing on this host.
work=$(mktemp -d -p /run)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
printf '%s\n' '[req]' 'distinguished_name = name' '[name]' '[leaf]' 'basicConstraints = CA:FALSE' \
  'extendedKeyUsage = serverAuth, clientAuth' "subjectAltName = $names" > config
for purpose in $purposes; do
  openssl req -new -newkey rsa:2048 -nodes -config config -subj "/CN=etcd-$purpose-${host%%.*}" \
    -keyout "$purpose-$host-key.pem" -out request >&2
  openssl x509 -req -in request -CA "$ca" -CAkey "$folder/ca-key.pem" -set_serial "0x$(openssl rand -hex 16)" \
    -days "$days" -sha256 -extfile config -extensions leaf -out "$purpose-$host.pem" >&2
done
cp "$ca" .
[ -z "$with_key" ] || cp "$folder/ca-key.pem" .
rm config request
chmod 640 ./*
tar -cf archive -- *
base64 archive
