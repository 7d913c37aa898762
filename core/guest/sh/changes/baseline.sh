# What the scripts of this folder share. Each starts with WORKSPACE BASELINE SCRATCH_FOLDER.
# docs/architecture.md describes the baseline's files.
. ../lib/drafts.sh
. ../lib/fail.sh
. ../lib/unlock.sh

set -e
cd "$1"
baseline=$2 scratch=$3
shift 3
empty=4b825dc642cb6eb9a060e54bf8d69288fbee4904
export HOME=/dev/null XDG_CONFIG_HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 LC_ALL=C
export GIT_DIR="$baseline" GIT_WORK_TREE="$PWD" GIT_INDEX_FILE="$scratch/index"
export GIT_LITERAL_PATHSPECS=1

# Replaces a file of the baseline by stdin, whole or not at all.
keep() {
    cat >"$scratch/next"
    mv -f "$scratch/next" "$baseline/$1"
}

# Prints a file of the baseline, which need not exist.
kept() {
    [ ! -e "$baseline/$1" ] || cat "$baseline/$1"
}

make_scratch() {
    trap 'relock "$scratch"; rm -rf "$scratch"' EXIT
    mkdir -p "$scratch" "$baseline/info" "$baseline/objects" "$baseline/refs"
}

# The repository takes bytes as they are, whatever .gitattributes says. It compresses nothing, so
# that a snapshot can find secrets in it.
open_baseline() {
    command -v git >/dev/null || fail unsupported 'it needs git in the sandbox, which has none'
    [ -e "$baseline/tree" ] || [ ! -e "$baseline/prefix" ] ||
        fail unsupported 'it needs git in the sandbox from the start, which had none at the copy'
    make_scratch
    if [ ! -e "$baseline/HEAD" ]; then
        echo '* -text -filter -ident !eol !working-tree-encoding !diff' | keep info/attributes
        printf '[core]\ncompression=1\nlooseCompression=0\nprotectNTFS=no\n' | keep config
        echo 'ref: refs/heads/main' | keep HEAD
    fi
    sandbox_base=$empty folder_base=
    [ -e "$baseline/tree" ] || return 0
    { read -r sandbox_base; read -r folder_base || :; } <"$baseline/tree"
}

# Without a folder's base, the sandbox's stands for both.
save_bases() {
    # shellcheck disable=SC2086 # it may be empty
    printf '%s\n' "$sandbox_base" $folder_base | keep tree
}

# Runs git on the repository whose top is the working folder, which is the agent's.
project() (
    unset GIT_WORK_TREE GIT_INDEX_FILE
    GIT_DIR=.git exec git -c core.fsmonitor= -c core.hooksPath=/dev/null "$@"
)

has_project() {
    [ -e .git ] && project rev-parse --git-dir >/dev/null 2>&1
}

# Runs `rev-list`, less the commits that came from the folder.
list_own() {
    kept known | sed 's/^/^/' | project rev-list --ignore-missing --stdin "$@"
}

# Prints the newest commit that these revisions have, and that neither the folder nor a remote had.
newest_own() {
    list_own -1 "$@" --not --remotes
}

# Gives each quoted path on stdin an entry, which `git add` then fills in or drops.
reserve() {
    sed "s/^/100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0	/" | git update-index --index-info
}

# Lists the new files in $scratch/new. Git would see a nested repository as one commit id, unless
# the index has a path below it. Usage: find_new LS_FILES_ARGUMENT...
find_new() {
    seen=
    while git ls-files --others --killed "$@" >"$scratch/new" || return
        nested=$(sed -n 's|/\("\{0,1\}\)$|/.moorage-nested\1|p' "$scratch/new")
        [ -n "$nested" ] && [ "$nested" != "$seen" ]; do
        printf '%s\n' "$nested" | reserve
        seen=$nested
    done
}

# Prints "IDENTITY<tab>PATH" for the files of `ls-files --debug`. A move keeps a file's identity.
identities() {
    awk '/^  mtime: / { time = $2 }
        /^  dev: / { inode = $4 }
        /^  size: / { name = path; gsub(/.*\/|"/, "", name); print name, time, inode, $2 "\t" path }
        !/^  (ctime|mtime|dev|uid|size): / { path = $0 }'
}

# A file that was moved to where git ignores it would pass for one that was deleted.
add_moved_files() {
    for known in index arrived; do
        GIT_INDEX_FILE=$baseline/$known git ls-files --deleted --debug
    done | identities >"$scratch/gone"
    [ -s "$scratch/gone" ] || return 0
    git ls-files --others --ignored --exclude-standard |
        awk -F '\t' '{ name = $NF; gsub(/.*\/|"/, "", name) }
            NR == FNR { gone[name]; next } name in gone' "$scratch/gone" - |
        GIT_INDEX_FILE=$scratch/alike git update-index --add --info-only --stdin
    GIT_INDEX_FILE=$scratch/alike git ls-files --debug | identities |
        awk -F '\t' 'NR == FNR { gone[$1]; next } $1 in gone { print $2 }' "$scratch/gone" - |
        git update-index --add --stdin
}

# Git compares ctimes in whole seconds. So it must read again any file that had changed in the second
# in which the kept index was written: a later edit of the same size may have put its mtime back.
list_unsettled() {
    git ls-files --stage --debug | awk -v second="$(stat -c %Y "$baseline/index")" '
        /^[0-7]/ { entry = $0 } $1 == "ctime:" && $2 + 0 >= second + 0 { print entry }'
}

# Makes the index that of the tree $1. The kept one spares git from reading again the files and the
# trees that have not changed.
start_from() {
    if [ -e "$baseline/index" ]; then
        cp -p "$baseline/index" "$GIT_INDEX_FILE" &&
            { list_unsettled && git diff-index --cached "$1"; } >"$scratch/back" &&
            sed 's/^:\([0-7]*\) [0-7]* \([0-9a-f]*\) [0-9a-f]* [A-Z]/\1 \2/' "$scratch/back" |
            git update-index --index-info
    else
        git read-tree "$1"
    fi
}

keep_index() {
    cp -p "$GIT_INDEX_FILE" "$scratch/next"
    mv -f "$scratch/next" "$baseline/index"
    [ ! -e "$baseline/arrived" ] || rm -f "$baseline/arrived"
}

add_workspace() {
    : >"$scratch/forced"
    [ ! -e .git ] ||
        project ls-files --cached --ignored --exclude-standard -s >"$scratch/forced" 2>/dev/null &
    start_from "$1" && find_new --exclude-standard && drop_drafts "$scratch/new" || return
    wait
    git ls-files | awk -F '\t' 'FILENAME == ARGV[1] { if ($1 !~ /^160000/) forced[$2]; next }
        { delete forced[$0] } END { for (path in forced) print path }' "$scratch/forced" - | reserve
    git add --update &&
        sed '/\/"\{0,1\}$/d' "$scratch/new" | git update-index --add --remove --replace --stdin
}

# Sets $now to the workspace's tree. An ignored file counts if the tree $1 has it, or the project
# tracks it.
stage() {
    if ! add_workspace "$1" 2>"$scratch/said" || grep -q 'Permission denied' "$scratch/said"; then
        unlock "$scratch"
        add_workspace "$1"
    fi
    has_deletions=$(git diff-index --cached --quiet --diff-filter=D "$1" || echo yes)
    [ -z "$has_deletions" ] || add_moved_files
    # shellcheck disable=SC2034 # for the caller
    now=$(git write-tree)
    # The kept index is all that remembers a deleted file's identity.
    [ -n "$has_deletions" ] || keep_index
}

# Unpacks stdin in $scratch/in. Any files in its folder `blobs` join the repository.
receive() {
    mkdir "$scratch/in"
    tar -xf - -C "$scratch/in"
    [ ! -d "$scratch/in/blobs" ] ||
        find "$scratch/in/blobs" -type f | git hash-object -w --no-filters --stdin-paths >/dev/null
}

# Prints the tree that a received list for `update-index --index-info` makes of the tree $1.
amend() (
    export GIT_INDEX_FILE="$scratch/amended"
    [ -s "$scratch/in/$2" ] || { echo "$1" && exit; }
    start_from "$1" && git update-index -z --index-info <"$scratch/in/$2" && git write-tree
)

# Usage: skip_files TOP LIST. Has git leave files alone, such as those whose filter cannot run here.
skip_files() (
    [ -s "$2" ] || exit 0
    cd "./$1" && project update-index -z --skip-worktree --stdin <"$2"
)

# Prints those of the outermost included files and folders that are gone, as after `git clean -x`.
lost_includes() {
    # shellcheck disable=SC2016 # for the inner shell
    [ ! -s "$baseline/included-tops" ] || xargs -0 sh -c 'for path; do
        [ -e "./$path" ] || [ -L "./$path" ] || printf "%s\0" "$path"
    done' sh <"$baseline/included-tops"
}

# Remembers the commit of a repository below the top, from its folder in the input.
note_nested() {
    { kept nested && echo "${1##*/}=$(cat "$1/head")"; } | keep nested
}
