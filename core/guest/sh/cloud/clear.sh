# Deletes the input and output of all calls, for a copy of a sandbox that nobody uses yet.
. ./folder.sh

find "$moor_calls" -type f -name '*.*' -exec rm -f {} +
