# Lets a script read what its owner may not, below the working folder. $1 is a folder for notes.

# shellcheck disable=SC2016 # for the inner shell
grant='chmod "$1" "$2" && mkdir -p "${0%/*}" && printf "%s\0" "$2" >>"$0"'

unlock() {
    : >"$1/unreadable"
    : >"$1/unsearchable"
    find . \( -type f -o -type d \) \
        \( -perm -400 -o -exec sh -c "$grant" "$1/unreadable" u+r {} ';' \) \
        -type d ! -perm -100 -exec sh -c "$grant" "$1/unsearchable" u+x {} ';' 2>/dev/null || :
}

# Inner folders come first, while they can still be reached.
relock() {
    [ ! -s "$1/unreadable" ] || xargs -0 chmod u-r <"$1/unreadable" || :
    [ ! -s "$1/unsearchable" ] || sort -rz "$1/unsearchable" | xargs -0 chmod u-x || :
}
