#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

start_agent
show cronlite apply jobs.toml
show cronlite graph publish
show cronlite backfill publish --from 2025-06-01 --to 2025-06-02 --upstream --dry-run

touch hold-halfway
show cronlite backfill publish --from 2025-06-01 --to 2025-06-30 --upstream --no-wait
await has_run extract success 15
show cronlite status

narrate "Halfway, with jobs running, the agent is killed. They finish without it."
kill -9 "$agent"
wait "$agent" 2>/dev/null || true
rm hold-halfway
await grep -q "extract 2025-06-16" ledger.txt

narrate "A new agent records how they ended, and goes on."
start_agent
await has_run publish success 30
echo "The jobs' own ledger has $(wc -l <ledger.txt) lines, of which $(sort -u ledger.txt | wc -l) differ."

narrate "The same backfill again finds nothing to do."
show cronlite backfill publish --from 2025-06-01 --to 2025-06-30 --upstream
await has_run heartbeat success 3
show cronlite stats heartbeat
