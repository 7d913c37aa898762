
# Usage: despite_changes COMMAND... Runs find or tar in a tree that may be changing. It fails only if
# that complains of something other than a file which went or changed meanwhile.
despite_changes() {
    { complaints=$("$@" 2>&1 >&3) && return; } 3>&1
    [ -n "$complaints" ] || return
    ! printf '%s\n' "$complaints" | grep -v -e 'No such file' -e 'Not a directory' \
        -e 'as we read it' -e 'before we read it' -e 'File shrank' -e 'previous errors' >&2
}
