#!/bin/sh
if [ -e bank-is-down ]; then
    echo "bank.example: connection refused" >&2
    exit 1
fi
echo "extracted the payments"
