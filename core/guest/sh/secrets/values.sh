# FILE NAME... Prints the value that each name has after that file of exports, and a NUL. It sets no
# variable of its own, which could have a secret's name.
[ -f "$1" ] || exit 0
# shellcheck disable=SC1090 # it is in the sandbox
. "$1"
shift
while [ $# -gt 0 ]; do
    eval "printf '%s\\000' \"\${$1}\""
    shift
done
