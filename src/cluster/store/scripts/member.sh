# Prints the start of the first log file in $DATA, and the length of the database.
for log in "$DATA"/member/wal/*.wal; do
  [ -f "$log" ] || continue
  print_section log
  head -c 256 "$log" | base64
  break
done
[ -f "$DATA/member/snap/db" ] || exit 0
print_section length
stat -Lc %s "$DATA/member/snap/db"
