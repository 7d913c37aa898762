# ID. Deletes the result. The claim stays, for a copy of the first request that is still on its way.
. ./folder.sh

rm -f "$moor_calls/$1.out"
printf .
