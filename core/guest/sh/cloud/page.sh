# ID OFFSET PAGE_SIZE ENCODING. Prints a later page of the call's result.
. ./folder.sh
. ./send.sh

tail -c +$(($2 + 1)) "$moor_calls/$1.out" | send "$3" "$4"
