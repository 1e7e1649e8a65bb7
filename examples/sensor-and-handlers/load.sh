#!/bin/sh
set -eu
tail -n +2 delivery.csv >staging.csv
if [ ! -s staging.csv ]; then
    echo "skip=no new rows" >"$CRONLITE_RESULT"
fi
