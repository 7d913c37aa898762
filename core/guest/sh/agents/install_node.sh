# STAGE TARGET. Makes a folder with bin/node and npm from what the host has unpacked: Node in
# STAGE/node, and npm in STAGE/npm unless Node's archive has it.
. ./publish.sh

set -e
stage=$1 part=$1/part
trap 'rm -rf "$stage"' EXIT
mkdir -p "$part/bin"
mv "$stage"/node/*/bin/node "$part/bin"
mv "$stage"/node/*/LICENSE "$part"
if [ -d "$stage/npm" ]; then
    mv "$stage/npm/package" "$part/npm"
else
    mv "$stage"/node/*/lib/node_modules/npm "$part/npm"
fi
publish "$part" "$2"
