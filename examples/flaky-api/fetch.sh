#!/bin/sh
# Fetch a URL, and tell cronlite what the server said. Needs curl 7.84 or later.
exec curl --silent --show-error --fail --noproxy 127.0.0.1 --output "$CRONLITE_JOB.json" \
    --write-out 'http_status=%{http_code}\nretry_after=%header{retry-after}\n' \
    "$1" >"$CRONLITE_RESULT"
