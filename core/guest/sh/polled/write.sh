# FOLDER CHUNK EARLIER_CHUNK. Stores its input as the chunk, unless that name is empty. It prints
# `closed`, or `full` while the earlier chunk is unread, or nothing.
. ./supervised.sh

if ! cd "$1" || [ -e closed ] || [ -e status ] || ! supervised; then
    printf closed
    exit
fi
[ -z "$2" ] || { cat >"$2" && echo "$2" 1<>bell; } || exit
[ ! -e "$3" ] || printf full
