# shellcheck shell=sh
# STEP. `list` prints what --include has brought. `remove` deletes the paths on stdin, inner ones
# first. `note` takes a new `list`, or the `rules` that keep those files out of every change.
# shellcheck source=core/sandbox/changes/sh/baseline.sh
. ./baseline.sh

add_rules() {
    mkdir -p "${1%/*}"
    : >>"$1"
    awk 'FILENAME == ARGV[1] { known[$0]; next } !($0 in known) { print (n++ ? "" : "\n") $0 }' \
        "$1" "$scratch/in/rules" >"$scratch/rules"
    cat "$scratch/rules" >>"$1"
}

case $1 in
list) kept included ;;
remove)
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 sh -c 'for path; do rm -f "./$path" || rmdir "./$path"; done 2>/dev/null; :' sh
    ;;
note)
    make_scratch
    mkdir "$scratch/in"
    tar -xf - -C "$scratch/in"
    if [ -s "$scratch/in/rules" ]; then
        add_rules "$baseline/info/exclude"
        [ ! -d .git ] || add_rules .git/info/exclude
    fi
    [ ! -e "$scratch/in/list" ] || keep included <"$scratch/in/list"
    ;;
esac
