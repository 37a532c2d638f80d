# Takes standard input as $STAGING/etcdutl, and proves that it runs.
umask 077
mkdir -p "$STAGING"
program=$STAGING/etcdutl
rm -f "$program"
cat > "$program"
[ "$(file_sha256 "$program")" = "$SHA256" ] || fail_with "the uploaded file has the wrong checksum"
chmod 700 "$program"
said=$("$program" version)
case $said in 'etcdutl version: '*) ;; *) fail_with "the uploaded file is not etcdutl" ;; esac
