# Prints how old the manifest and the processes of $POD are. It prints nothing if the manifest is older than $MAX_AGE seconds.
manifest=$MANIFESTS_DIR/$POD.yaml
[ -e "$manifest" ] || exit 0
age=$(echo "$(date +%s.%N) $(stat -Lc %.9Z "$manifest")" | awk '{ print $1 - $2 }')
awk -v age="$age" -v limit="$MAX_AGE" 'BEGIN { exit !(age + 0 < limit + 0) }' || exit 0
print_section manifest-age
echo "$age"
print_file manifest "$manifest"
print_section process-ages
pod_ages "$POD"
print_section log
pod_log "$POD"
