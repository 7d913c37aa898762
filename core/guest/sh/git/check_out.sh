# FOLDER CLONE SUBPATH. Checks a clone out in the folder, and moves it there; or only copies its
# SUBPATH, if that is not empty. `read-tree` overwrites no file. It fails as git does.
set -e
export LANGUAGE=en
mkdir -p "$1"
cd "$1"
[ -z "$3" ] || exec git --git-dir="$2" --work-tree=. read-tree -m -u "HEAD:$3"

if [ -e .git ] || [ -L .git ]; then
    echo "$1/.git already exists" >&2
    exit 1
fi
trap 'rm -rf .git' EXIT
mv "$2" .git
git init -q
if git rev-parse -q --verify HEAD >/dev/null; then git read-tree -m -u HEAD; fi
trap - EXIT
