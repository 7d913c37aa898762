#!/bin/sh
sum=$(sh add.sh 2 3)
if [ "$sum" != 5 ]; then
    echo "FAIL: 2 + 3 gave $sum"
    exit 1
fi
echo "PASS: 2 + 3 gave 5"
