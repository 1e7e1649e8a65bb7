#!/bin/sh
if grep ',-' staging.csv; then
    echo "an amount is negative" >&2
    exit 1
fi
