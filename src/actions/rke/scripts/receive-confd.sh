# Takes standard input as a file of this run, only if it arrives whole, and prints its path.
file=$STATE/jobs/$RUN/confd
mkdir -p "${file%/*}"
cat > "$file.$$"
[ "$(file_sha256 "$file.$$")" = "$SHA256" ] || fail_with "the uploaded file has the wrong checksum"
chmod 755 "$file.$$"
mv "$file.$$" "$file"
printf %s "$file"
