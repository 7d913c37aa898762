# SINCE FOLDER... Prints each of the lines on stdin that is in a file which a repository below them
# has committed since that second, and now has only in a pack.
. ../lib/matching.sh

since=$1
shift
find "$@" -name .git -type d -prune -print 2>/dev/null | while IFS= read -r repository; do
    git --git-dir "$repository" log --all --reflog --since "@$since" --raw --no-abbrev --format= |
        while read -r _ _ _ id _; do
            [ -e "$repository/objects/${id%"${id#??}"}/${id#??}" ] || echo "$id"
        done | git --git-dir "$repository" cat-file --batch
done 2>/dev/null | matching
