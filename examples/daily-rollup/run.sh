#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

start_agent
show cronlite apply jobs.toml
show cronlite graph rollup

narrate "The clocks went forward on 30 March 2025. With one hour not collected, that day is blocked."
show cronlite backfill hourly --from 2025-03-30T01:00 --to 2025-03-30T23:00
show_failing cronlite backfill rollup --from 2025-03-31 --to 2025-03-31
show cronlite why rollup --at 2025-03-31

narrate "Once that hour is there, the roll-up goes on by itself."
show cronlite rerun hourly --at 2025-03-31T00:00

narrate "An ordinary day, then the one on which the clocks went back."
show cronlite backfill rollup --from 2025-10-26 --to 2025-10-27 --upstream
show cat days.txt
