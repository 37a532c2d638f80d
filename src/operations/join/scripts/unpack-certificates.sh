# Unpacks $ARCHIVE into $DIRECTORY. Files of the same names are set aside.
mkdir -p "$DIRECTORY"
chmod 700 "$DIRECTORY"
tar -tf "$ARCHIVE" | while read -r name; do set_aside "$DIRECTORY/$name"; done
tar -C "$DIRECTORY" -xpf "$ARCHIVE"
