# GIT_FOLDER BASELINE. Prints each of the lines on stdin that is in the history which came to that
# repository from outside the sandbox: with the copy, in a refresh, or from a remote.
. ../lib/matching.sh

export HOME=/dev/null XDG_CONFIG_HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_NO_LAZY_FETCH=1
export GIT_DIR="$1"
refs=--remotes
# A bare clone keeps its remote's branches as its own.
case $(git config core.bare) in true)
    case $(git config remote.origin.url) in *:*) refs=--all ;; esac
    ;;
esac
{
    cat "$2/known"
    sed 's/.*=//' "$2/nested"
    cut -f1 "$GIT_DIR/FETCH_HEAD"
    awk 'NR == 1 && /\tclone: / { print $2 }' "$GIT_DIR/logs/HEAD"
} 2>/dev/null | grep . |
    git rev-list --objects --missing=allow-any --ignore-missing "$refs" --stdin |
    cut -d' ' -f1 | git cat-file --batch | matching
