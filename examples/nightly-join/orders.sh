#!/bin/sh
while [ -e shop-is-slow ]; do sleep 0.1; done
echo "extracted the orders"
