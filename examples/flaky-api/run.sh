#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

python3 server.py >requests.log &
server=$!
await test -s api.env
start_agent
show cronlite apply jobs.toml

narrate "429 waits as Retry-After says, 503 backs off, and 401 is not retried at all."
show_failing cronlite trigger quotes
show cronlite failures

narrate "With the key renewed, a rerun clears the dead letter."
show cronlite rerun quotes

narrate "Ten jobs get a 503 at once. Their pool lets the retries out half a second apart."
show cronlite trigger shops
show cat requests.log
