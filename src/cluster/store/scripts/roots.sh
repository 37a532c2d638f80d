# Prints the start of $DATABASE, and the root page that each of its two meta pages names, under their offsets.
# etcd gives a root page to other data within a few commits, which is sooner than a slow link's round trip.
start=$(head -c 65616 "$DATABASE" | base64)
number() { printf '%s\n' "$start" | base64 -d | od -An -tu"$2" -j "$1" -N "$2" | tr -d ' '; }
page_size=$(number 24 4)
for meta in 0 "$page_size"; do
  root=$(number $((meta + 32)) 8)
  print_section $((root * page_size))
  dd if="$DATABASE" bs="$page_size" skip="$root" count=1 2> /dev/null | base64
done
print_section 0
printf '%s\n' "$start"
print_section length
stat -Lc %s "$DATABASE"
