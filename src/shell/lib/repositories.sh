# The Kubernetes project has a package repository for each minor version. These find the sources that name one.

repository_files() {
  grep -ls 'core:/stable:/v1\.' /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources /etc/yum.repos.d/*.repo || :
}

# Prints the minor versions that each of those files names, and its path.
repository_versions() (
  repository_files | while read -r file; do
    echo "$(grep -o 'core:/stable:/v1\.[0-9]*' "$file" | sed 's|.*/||' | sort -u | paste -sd,) $file"
  done
)

# Prints the minor number of each source that is enabled, such as 33.
enabled_minors() (
  repository_files | while read -r file; do
    awk 'function end_source() { if (!disabled) printf "%s", found; found = ""; disabled = 0 }
      /^[ \t]*[#;]/ || /^(gpgkey|deb-src)/ { next }
      /^\[/ || (FILENAME ~ /\.sources$/ && !NF) { end_source() }
      tolower($0) ~ /^enabled *[:=] *(0|no|false)/ { disabled = 1 }
      { for (at = 1; at <= NF; at++) if (sub(/.*core:\/stable:\/v1\./, "", $at)) found = found ($at + 0) "\n" }
      END { end_source() }' "$file"
  done
)

# Prints the version, such as v1.33, whose sources must be pointed at $VERSION: the latest before it, or none if a source
# has it already. Moving them all would give one address two keyrings, and apt then refuses to do anything.
outdated_version() {
  enabled_minors | sort -n | awk -v wanted="$(echo "$VERSION" | cut -d. -f2)" '
    $1 == wanted { is_named = 1 }
    $1 < wanted || !chosen { chosen = $1 }
    END { if (chosen && !is_named) print "v1." chosen }'
}

# The lines of `repository_versions` for the files that name that version.
outdated_repositories() (
  outdated=$(outdated_version)
  [ -z "$outdated" ] || repository_versions | grep -E "^([^ ]*,)?${outdated}[, ]"
)
