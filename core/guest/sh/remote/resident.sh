# The start of the input of a plain `sh`, which then reads a call of `serve` for each script and ends
# with its connection. The marks on its outputs are those of streamed.sh.
. ./newline.sh

cd / || exit
exec 6>&2 2>/dev/null

# Usage: serve TOKEN INPUT SCRIPT ARG... INPUT is a format for printf, so it can stand for any bytes,
# and it has all arrived before anything runs. The script has it both on stdin and as $moor_input.
#
# It says `started`, and then waits for a line. A host that has given up sends none, so a script that
# was asked of a paused sandbox does not run when that wakes.
# shellcheck disable=SC2059,SC2034
serve() {
    printf '\2%sstarted\3' "$1" >&6
    printf '\2%sstarted\3' "$1"
    read -r moor_go || exit
    printf "$2" | (moor_input=$2 moor_text=$3; shift 3; eval "$moor_text") 2>&6 6>&-
    moor_code=$?
    printf '\1%s%03d' "$1" $moor_code >&6
    printf '\1%s%03d' "$1" $moor_code
}
