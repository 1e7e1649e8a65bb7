#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

start_agent
show cronlite apply jobs.toml
show cronlite graph

narrate "Waiting for the first slot. The join fails once, and retries."
await has_run report success

show cronlite history
show cronlite logs join --attempt 1
show cronlite logs report
