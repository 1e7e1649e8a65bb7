#!/bin/sh
set -eu
if [ "$CRONLITE_ATTEMPT" = 1 ]; then
    echo "the warehouse is locked" >&2
    exit 1
fi
cd "data/$CRONLITE_LOGICAL_TIME"
join -t, customers.csv orders.csv >joined.csv
echo "joined $(wc -l <joined.csv) rows"
