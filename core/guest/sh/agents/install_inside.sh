# PACKAGE PROGRAM TARGET. Installs an agent in the sandbox, and prints its path.
. ./npm.sh

run_npm() { npm "$@"; }

stage=$3.$$
mkdir -p "$stage" && cd "$stage" || exit
# Of hosts that race, the first to make the link wins.
{ install_package . "$1" "$2" --cache ./cache >&2 && rm -rf cache &&
    ln -sn "$stage" "$3" 2>/dev/null; } || rm -rf "$stage"
[ -e "$3/node_modules/$2" ] && printf '%s\n' "$3/node_modules/$2"
