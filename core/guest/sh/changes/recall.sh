# Prints what the baseline knows of the folder, which takes no git. The caller has the lease.
. ./baseline.sh

# Prints the tree that a pending list makes of the tree $1, less the files that had not arrived.
amend_arrived() {
    tree=$(amend "$1" "$2") && git read-tree "$tree" || return
    [ ! -s "$scratch/late" ] || xargs -0 git reset -q "$1" -- <"$scratch/late" || return
    git write-tree
}

# A refresh was cut short. The files that it had put in place must not pass for the agent's work.
if [ -d "$baseline/pending" ]; then
    open_baseline
    cp -R "$baseline/pending" "$scratch/in"
    git update-index -z --index-info <"$scratch/in/after"
    git update-index -q --refresh >/dev/null || :
    git diff-files -z --name-only >"$scratch/late"
    # A change that goes into another file has not arrived until that one has.
    # shellcheck disable=SC2016 # for the inner shell
    xargs -0 -n 2 sh -c '[ $# = 0 ] || git diff-files --quiet -- "$1" || printf "%s\0" "$2"' sh \
        <"$scratch/in/stand-ins" >>"$scratch/late"
    # shellcheck disable=SC2016 # for the inner shell
    cat "$scratch/in/removed" "$scratch/in/moved" | xargs -0 sh -c 'for path; do
        [ ! -f "./$path" ] && [ ! -L "./$path" ] || printf "%s\0" "$path"
    done' sh >>"$scratch/late"
    folder_base=$(amend_arrived "${folder_base:-$sandbox_base}" folder)
    sandbox_base=$(amend_arrived "$sandbox_base" sandbox)
    save_bases
    rm -rf .moorage-incoming
    mv "$baseline/pending" "$scratch/done"
fi

# It matches no digest of the host's if any are gone.
included=$([ ! -e "$baseline/included" ] || {
    head -c 64 "$baseline/included" && lost_includes | tr '\0' ' '
})
printf '%s\0' "$(kept prefix)" "$(kept checkout)" "$(kept stamp)" "$(kept branches)" \
    "$included" "$(kept tree)" "$(kept origin)" "$(kept offer | cut -d ' ' -f 1)" "$(kept nested)"
