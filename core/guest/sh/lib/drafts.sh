# A draft is the temporary file of files/write.sh, which cannot remove it if it is killed.

# Its writer has the draft's id as a whole argument.
has_writer() {
    LC_ALL=C grep -Eqs "(^|[^-])${1##*-}" /proc/[0-9]*/cmdline
}

# Takes drafts out of a list of git's, and deletes those that were left long ago.
drop_drafts() {
    draft_name='(^"?|/)\.moorage-[0-9a-f]{16}"?$'
    grep -E "$draft_name" "$1" >"$1.drafts" || return 0
    while IFS='' read -r draft; do
        has_writer "$draft" || find "./$draft" -type f -mmin +1 -exec rm -f {} ';' 2>/dev/null || :
    done <"$1.drafts"
    grep -Ev "$draft_name" "$1" >"$1.rest" || :
    mv -f "$1.rest" "$1"
}
