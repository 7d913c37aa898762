# PACKAGE PROGRAM NODE STAGE TARGET. Installs an agent on the host, for sandboxes to share.
#
# It holds the lock and says nothing until it ends, so it finishes even if the host is killed. npm
# runs in the host's folder, where a shim chooses the same Node.
. ./npm.sh

set -e
umask 022
node=$3 stage=$4 target=$5
rm -rf "$stage"
mkdir -p "$stage/bin" "$stage/lib" "${target%/*}"
trap 'rm -rf "$stage" "$stage.log"' EXIT
install_package "$stage" "$1" "$2" >"$stage.log" 2>&1 || { cat "$stage.log" >&2 && exit 1; }

# A sandbox sees /usr and nothing else of the host's. Any other Node is copied, with the libraries
# that it looks for in ../lib.
case $node in
/usr/*) ln -s "$node" "$stage/bin/node" ;;
*)
    cp "$node" "$stage/bin/node"
    ldd "$node" 2>/dev/null | while read -r name arrow path; do
        case $arrow$path in
        '=>/usr/'* | '=>/lib'*) ;;
        '=>/'*) cp "${path% (*}" "$stage/lib/${name##*/}" ;;
        esac
    done
    ;;
esac

chmod -R a+rX "$stage"
chmod a+rx "${target%/*}"
rm -rf "$target"
mv "$stage" "$target"
