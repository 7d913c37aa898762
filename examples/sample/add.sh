#!/bin/sh
# Prints the sum of two numbers. The bug is there for an agent to fix.
echo $(($1 - $2))
