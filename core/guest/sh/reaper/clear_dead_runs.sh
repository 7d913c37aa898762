# STATE_FOLDER. Reads a line for each stopped run: a key, its journal's path without the extension,
# the control folder of its host tools, and its tree's value. The paths are from STATE_FOLDER.
# Deletes the journals that need nothing more, and prints their keys: each is alone in its folder,
# has no host tools, and is dead. The pid files stay, so that no run is started again.
. ../lib/proc.sh

cd "$1" || exit
keys='' files='' trees=''
while read -r key stem tools tree; do
    set -- "${stem%/*}"/*.ndjson
    if [ "$*" = "$stem.ndjson" ] && [ ! -e "$tools" ] &&
        read -r pid started 2>/dev/null <"$stem.d/pid" && ! lives "$pid" "$started"; then
        keys="$keys $key"
        files="$files $stem.d/inbox $stem.err $stem.ndjson"
        trees="$trees -e MOORAGE_TREE=$tree"
    fi
done

# shellcheck disable=SC2086 # lists of plain words
if [ -n "$keys" ] && ! grep -qF $trees /proc/[0-9]*/environ 2>/dev/null; then
    rm -f $files && printf '%s\n' $keys
fi
