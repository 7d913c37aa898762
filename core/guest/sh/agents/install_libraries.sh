# STAGE TARGET LOADER NODE STARTER. Copies the libstdc++ and libgcc_s with which NODE runs on the
# host, for images that have none. STARTER is the text of node_with_libraries.sh.
. ../lib/fail.sh
. ./publish.sh

set -e
stage=$1
trap 'rm -rf "$stage"' EXIT
rm -rf "$stage"
mkdir -p "$stage/bin" "$stage/lib"
loaded=$("$3" --list "$4")
for name in libstdc++.so.6 libgcc_s.so.1; do
    path=${loaded#*"$name => "} path=${path%% (0x*}
    [ -f "$path" ] || fail unsupported "the host has no $name"
    cp -L "$path" "$stage/lib/$name"
done
printf '#!/bin/sh\nmoor_loader=%s\n%s\n' "$3" "$5" >"$stage/bin/node"
chmod +x "$stage/bin/node"
echo 'process.execPath = process.argv[0] = __dirname + "/bin/node";' >"$stage/exec-path.cjs"
publish "$stage" "$2"
