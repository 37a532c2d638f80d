# It goes by the copies, since a repository file that has been emptied or deleted is no longer found as one.
restored=''
for copy in "$ASIDE"/etc/apt/sources.list "$ASIDE"/etc/apt/sources.list.d/*.list "$ASIDE"/etc/apt/sources.list.d/*.sources \
  "$ASIDE"/etc/yum.repos.d/*.repo; do
  [ -e "$copy" ] || continue
  file=${copy#"$ASIDE"}
  restored=yes
  restore_copy "$file"
  same_content "$copy" "$file" || fail_with "$file could not be restored; the original is $copy"
done
# apt has dropped its index of the old repository. One that is unreachable is no reason to keep the run open.
if [ -n "$restored" ] && [ "$(package_manager)" = apt-get ]; then apt-get update -q || :; fi
clear_upgrade_dir
[ ! -e "$(upgrade_dir)" ] || fail_with "$(upgrade_dir) is still there"
