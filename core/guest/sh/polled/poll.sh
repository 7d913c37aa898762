# FOLDER TOKEN LINGER CHUNK_SIZE, then a segment and an offset for each stream. It first waits LINGER
# short moments for the command to end. Then it prints `y` if the supervisor lives, or `n`; for each
# stream, whether a later segment exists, the bytes, \2 and the token; and the exit code.
#
# The order matters: what is said before some bytes was true before they were read.
. ../lib/fail.sh
. ./supervised.sh

send() {
    [ ! -e "$1.$(($2 - 1))" ] || rm "$1.$(($2 - 1))"
    if [ -e "$1.$(($2 + 1))" ]; then printf y; else printf n; fi
    [ ! -s "$1.$2" ] ||
        { { [ "$3" = 0 ] || dd bs=1 skip="$3" count=0; } && dd bs="$size" count=1; } <"$1.$2" || exit
    printf '\2%s' "$token"
}

cd "$1" 2>/dev/null || fail unavailable "the command's files are gone from the sandbox"
token=$2 linger=$3 size=$4
while [ $((linger -= 1)) -ge 0 ] && supervised; do sleep 0.005; done
if supervised; then printf y; else printf n; fi
send out "$5" "$6"
send err "$7" "$8"
[ ! -s status ] || cat status
