# Prints the CA and, for each of $PURPOSES, a certificate and its key. It changes nothing on this host.
work=$(mktemp -d -p /run)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
printf '%s\n' '[req]' 'distinguished_name = name' '[name]' '[leaf]' 'basicConstraints = CA:FALSE' \
  'extendedKeyUsage = serverAuth, clientAuth' "subjectAltName = $NAMES" > config
for purpose in $PURPOSES; do
  openssl req -new -newkey rsa:2048 -nodes -config config -subj "/CN=etcd-$purpose-${NEW_HOST%%.*}" \
    -keyout "$purpose-$NEW_HOST-key.pem" -out request >&2
  openssl x509 -req -in request -CA "$CA" -CAkey "$CA_KEY" -set_serial "0x$(openssl rand -hex 16)" \
    -days "$DAYS" -sha256 -extfile config -extensions leaf -out "$purpose-$NEW_HOST.pem" >&2
done
cp "$CA" .
[ -z "$WITH_CA_KEY" ] || cp "$CA_KEY" .
rm config request
chmod 640 ./*
print_files ./*
