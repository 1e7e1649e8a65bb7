#!/bin/sh
set -eu
awk -F, '{ spent[$2] += $3 } END { for (name in spent) print name, "spent", spent[name] }' \
    "data/$CRONLITE_LOGICAL_TIME/joined.csv" | sort
