#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

start_agent
show cronlite apply jobs.toml
show cronlite graph

narrate "The file has not come yet, so the run waits."
show cronlite trigger load --no-wait
await has_run load waiting
show cronlite why load
printf 'id,amount\n1,30\n' >incoming && mv incoming delivery.csv
await has_run tidy success

narrate "A bad delivery fails the check: it is quarantined, not published, and tidied away."
printf 'id,amount\n2,-5\n' >delivery.csv
show_failing cronlite trigger load

narrate "An empty one is skipped, and so is what would have used it."
printf 'id,amount\n' >delivery.csv
show cronlite trigger load
show cronlite history
