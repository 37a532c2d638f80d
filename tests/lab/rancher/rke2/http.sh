# shellcheck shell=bash disable=SC2034
# For a script that socat starts on each TLS connection: reads the request into $path and $header, and has `answer`.
declare -A header
read -r _ path _ || exit 0
while IFS=': ' read -r name value && [ -n "${name%$'\r'}" ]; do header[${name,,}]=${value%$'\r'}; done

# answer STATUS < BODY
answer() {
  local body
  body=$(cat && echo .) body=${body%.}
  printf 'HTTP/1.0 %s\r\nDate: %s\r\nContent-Length: %s\r\n\r\n%s' "$1" "$(LC_ALL=C date -u '+%a, %d %b %Y %T GMT')" "${#body}" "$body"
}
