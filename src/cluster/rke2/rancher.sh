# shellcheck shell=sh disable=SC2154
# Asks the Rancher at $url what its agents ask, through the agent's proxy. It sends no token. $ca is the CA that the agent holds.
section() { printf '\n%s %s\n' "$mark" "$1"; }
ask() { curl -q -g -fsS -m 4 --max-filesize 1000000 --proto '=https,http' "$@"; }

command -v curl > /dev/null || { echo "there is no curl" >&2 && exit 1; }
settings=/etc/systemd/system/rancher-system-agent.env
[ ! -f "$settings" ] || while IFS='=' read -r name value; do
  case $name in [Hh][Tt][Tt][Pp][Ss]_[Pp][Rr][Oo][Xx][Yy] | [Nn][Oo]_[Pp][Rr][Oo][Xx][Yy]) export "$name=$(echo "$value" | tr -d \")" ;; esac
done < "$settings"

section ping
ask -k -i --url "$url/ping" 2>&1 || exit 0
section checksum
if served=$(ask -k --url "$url/cacerts" && echo .); then printf %s "${served%.}" | sha256sum | cut -c1-64; fi
# The agent falls back on the system's roots.
section distrust
ask --url "$url/ping" > /dev/null 2>&1 || if [ -n "$ca" ]; then
  printf %s "$ca" | ask --cacert /dev/stdin -o /dev/null --url "$url/ping" 2>&1 || :
else
  ask -o /dev/null --url "$url/ping" 2>&1 || :
fi
