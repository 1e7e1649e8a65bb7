#!/bin/sh
set -eu
mkdir -p "data/$CRONLITE_LOGICAL_TIME"
sort "$1.csv" >"data/$CRONLITE_LOGICAL_TIME/$1.csv"
echo "extracted $(wc -l <"$1.csv") $1"
