#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

# Move 02:00, 02:15 and 02:30 to three seconds that are about to come.
bring_the_night_forward() {
    begin=$(($(date +%s) + 4))
    sed -e "s/\"0 2 /\"$(date -u -d @$begin '+%S %M %H') /" \
        -e "s/\"15 2 /\"$(date -u -d @$((begin + 1)) '+%S %M %H') /" \
        -e "s/\"30 2 /\"$(date -u -d @$((begin + 2)) '+%S %M %H') /" jobs.toml >tonight.toml
    show cronlite apply tonight.toml
}

start_agent

narrate "The first night: orders runs long, so the join waits for it."
touch shop-is-slow
bring_the_night_forward
await has_run report waiting
show cronlite why report
rm shop-is-slow
await has_run report success
show cronlite history

narrate "The second night: payments fails, so the join and the report are blocked."
touch bank-is-down
bring_the_night_forward
await has_run report blocked
show cronlite status
show cronlite why report

narrate "One alert went out."
await test -s alerts.txt
show cat alerts.txt

narrate "The bank is back. One command finishes the night."
rm bank-is-down
show cronlite rerun payments
show cronlite history
