#!/bin/sh
sleep 0.1
if [ "$CRONLITE_JOB $CRONLITE_LOGICAL_DATE" = "extract 2025-06-16" ]; then
    while [ -e hold-halfway ]; do sleep 0.1; done
fi
echo "$CRONLITE_JOB $CRONLITE_LOGICAL_DATE" >>ledger.txt
