# Asks the Rancher at $URL what its agents ask, through the agent's proxy. It sends no token. $CA is the CA that the agent holds.
ask() { curl -q -g -fsS -m 4 --max-filesize 1000000 --proto '=https,http' "$@"; }

has_command curl || fail_with "there is no curl"
settings=/etc/systemd/system/rancher-system-agent.env
[ ! -f "$settings" ] || while IFS='=' read -r name value; do
  case $name in [Hh][Tt][Tt][Pp][Ss]_[Pp][Rr][Oo][Xx][Yy] | [Nn][Oo]_[Pp][Rr][Oo][Xx][Yy]) export "$name=$(echo "$value" | tr -d \")" ;; esac
done < "$settings"

print_section ping
ask -k -i --url "$URL/ping" 2>&1 || exit 0
print_section checksum
if served=$(ask -k --url "$URL/cacerts" && echo .); then printf %s "${served%.}" | sha256sum | cut -c1-64; fi

# Without --capath, curl would trust the system's roots too.
ask_with_ca() { printf %s "$CA" | ask --cacert /dev/stdin --capath /nonexistent -o /dev/null --url "$URL/ping" 2>&1; }

# The agent falls back on the system's roots, unless it verifies strictly.
print_section distrust
if [ -n "$IS_STRICT" ] && [ -z "$CA" ]; then
  echo "its connection file has no CA"
elif [ -n "$IS_STRICT" ]; then
  ask_with_ca || :
elif [ -z "$CA" ]; then
  ask -o /dev/null --url "$URL/ping" 2>&1 || :
else
  ask --url "$URL/ping" > /dev/null 2>&1 || ask_with_ca || :
fi
