# STAGE TARGET STARTER. Makes a part of the agents' runtime from its archives, which the host has
# unpacked in STAGE. STARTER is the text of node_with_libraries.sh.
. ./publish.sh

set -e
stage=$1 part=$1/package
trap 'rm -rf "$stage"' EXIT
case $2 in
*-libraries)
    mkdir -p "$part/bin" "$part/lib"
    cp -L "$stage/lib/libstdc++.so.6" "$stage/lib/libgcc_s.so.1" "$part/lib"
    mv "$stage/share/licenses" "$part"
    printf '#!/bin/sh\n%s\n' "$3" >"$part/bin/node"
    chmod +x "$part/bin/node"
    echo 'process.execPath = process.argv[0] = __dirname + "/bin/node";' >"$part/exec-path.cjs"
    ;;
*) rm -rf "$part/include" "$part/share" ;;
esac
publish "$part" "$2"
