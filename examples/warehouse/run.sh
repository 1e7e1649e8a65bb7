#!/bin/sh
set -eu
. "$(dirname "$0")/../scratch.sh"

patience=180
venv=${WAREHOUSE_VENV:-$PWD/.venv}
if [ ! -x "$venv/bin/dbt" ]; then
    narrate "Installing dbt and DuckDB. Set WAREHOUSE_VENV to keep them for next time."
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement requirements.txt
fi
python3 api.py 2>api.log &
server=$!
await test -s api.url
set -- --var "VENV=$venv" --var "API=$(cat api.url)"

# deliver FOLDER DAY DOLLAR: the vendor's exchange rates.
deliver() {
    mkdir -p "$1"
    printf '%s,USD,%s\n%s,GBP,1.2\n' "$2" "$3" "$2" >"$1/$2.csv"
}

narrate "Development: single steps for one customer, with no agent, in the folder dev."
show cronlite check jobs.toml "$@"
deliver dev/rates 2025-03-03 0.9
show cronlite try jobs.toml extract.acme --at 2025-03-04 "$@"
show cronlite try jobs.toml load --at 2025-03-04 --input extract.acme.rows=11 "$@"

narrate "Production: the same files, with other values. This release has a bug in a join."
sed -i 's/^left join/inner join/' models/sales.sql
mkdir -p prod/inbox
start_agent
show cronlite apply jobs.toml --name warehouse --var DATA=prod "$@"
show cronlite graph report

narrate "Two nights. The extracts back off as the API says, and load waits for the late rates."
show cronlite backfill report --from 2025-03-04 --to 2025-03-05 --upstream --no-wait
await test -e prod/orders/2025-03-03/yew.csv
await sh -c 'cronlite why load --at 2025-03-04 | grep -q "sensor path"'
show cronlite why load --at 2025-03-04
deliver prod/inbox 2025-03-03 9.0
deliver prod/inbox 2025-03-04 0.9

narrate "The second night brings the first orders in euros. The join drops them, and the check notices."
await test -e prod/reports/2025-03-03.csv
await has_run report blocked
await has_run report success
show cronlite why report --at 2025-03-05

narrate "The vendor's first dollar was ten times too high, and that file comes again."
deliver prod/inbox 2025-03-03 0.9
await has_run rates success 3

narrate "With the join fixed, one backfill does both nights again, and asks the API for nothing."
sed -i 's/^inner join/left join/' models/sales.sql
show cronlite backfill load --from 2025-03-04 --to 2025-03-05 --downstream --force

narrate "The second night had no refunds. That branch was skipped, and the report went on."
show cronlite history refunds
show cronlite history report
