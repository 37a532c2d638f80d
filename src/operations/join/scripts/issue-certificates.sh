# Prints the CA and, for each of $PURPOSES, a certificate and its key. It changes nothing on this host.
work=$(mktemp -d -p /run)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
issue_etcd_certificates
cp "$CA" .
[ -z "$WITH_CA_KEY" ] || cp "$CA_KEY" .
chmod 640 ./*
print_files ./*
