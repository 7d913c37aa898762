# STEP. `list` prints which of the outermost files that --include has brought are gone, then its
# list of all. `remove` deletes the paths on stdin, inner ones first. `note` takes a new `list` and
# `tops`, or the `rules` that keep those files out of every change.
. ./baseline.sh

add_rules() {
    mkdir -p "${1%/*}"
    : >>"$1"
    awk 'FILENAME == ARGV[1] { known[$0]; next } !($0 in known) { print (n++ ? "" : "\n") $0 }' \
        "$1" "$scratch/in/rules" >"$scratch/rules"
    cat "$scratch/rules" >>"$1"
}

case $1 in
list) lost_includes && printf '\0' && kept included ;;
remove)
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 sh -c 'for path; do rm -f "./$path" || rmdir "./$path"; done 2>/dev/null; :' sh
    ;;
note)
    make_scratch
    receive
    if [ -s "$scratch/in/rules" ]; then
        add_rules "$baseline/info/exclude"
        [ ! -d .git ] || add_rules .git/info/exclude
    fi
    [ ! -e "$scratch/in/tops" ] || keep included-tops <"$scratch/in/tops"
    [ ! -e "$scratch/in/list" ] || keep included <"$scratch/in/list"
    ;;
esac
