# For scripts that work on the user's files. What the utilities say on stderr gives the errno of a
# failure, so they say it in English. A message of `fail` in their words does the same, and the
# errno then decides the code: see base/errno_names.c.
. ./fail.sh

export LC_ALL=C
umask 022

# `ls` says why, in the words that a failed system call has.
enter() {
    cd -P "$1" 2>/dev/null || { ls -dL "$1/." >/dev/null; exit 1; }
}

make_folder() {
    [ -d "$1" ] || mkdir -p "$1" || exit
}

need_file() {
    [ ! -f "$1" ] || return 0
    ls -dL "$1" >/dev/null || exit
    [ ! -d "$1" ] || fail invalid 'Is a directory'
    fail invalid 'Not a regular file'
}

# It unlocks folders that may not be written to, as in Go's module cache.
remove_tree() {
    rm -rf "$1" 2>/dev/null && return
    find "$1" -type d ! -perm -700 -exec chmod u+rwx {} ';' 2>/dev/null
    rm -rf "$1"
}
