# PATH SIZE. Replaces a private file by stdin. SIZE shows whether a host died while it was sending.
umask 077
mkdir -p "${1%/*}" && cat >"$1.$$" && [ "$(wc -c <"$1.$$")" -eq "$2" ] && mv -f "$1.$$" "$1"
