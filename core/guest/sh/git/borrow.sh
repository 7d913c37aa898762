# SCRATCH FOLDER. Makes a bare repository with the objects and branches of the one that the folder is
# in, but none of its settings or hooks.
set -e
cd "$2"
format=$(git rev-parse --show-object-format)
common=$(git rev-parse --path-format=absolute --git-common-dir)
refs=$(git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes)

cd /
. ./no_settings.sh
git init -q --bare --template= --object-format="$format" "$1"
rm -r "$1/objects"
ln -s "$common/objects" "$1/objects"
[ -z "$refs" ] || printf '%s\n' "$refs" >"$1/packed-refs"
[ ! -f "$common/shallow" ] || cp "$common/shallow" "$1/shallow"
