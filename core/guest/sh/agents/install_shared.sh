# PACKAGE PROGRAM NODE NPM STAGE TARGET CPU LIBC. Installs an agent on the host, for sandboxes to
# share. NODE is bin/node in a folder beside TARGET.
#
# It holds the lock and says nothing until it ends, so it finishes even if the host is killed.
. ./npm.sh
. ./publish.sh

set -e
umask 022
node=$3 npm=$4 stage=$5 target=$6 runtime=${3%/bin/node}
run_npm() { "$node" "$npm" "$@"; }

rm -rf "$stage"
mkdir -p "$stage/bin"
trap 'rm -rf "$stage" "$stage.log"' EXIT
install_package "$stage" "$1" "$2" --os=linux --cpu="$7" --libc="$8" >"$stage.log" 2>&1 ||
    { cat "$stage.log" >&2 && exit 1; }
ln -s "../../${runtime##*/}/bin/node" "$stage/bin/node"
publish "$stage" "$target"
