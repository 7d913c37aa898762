# WORKSPACE. Removes a repository that the image has there, with the files that it tracks, since two
# cannot be merged. What it ignores stays. A mount may outlive the sandbox, and so is left alone.
. ../lib/files.sh

enter "$1"
[ -e .git ] || exit 0
cut -d ' ' -f 5 /proc/self/mountinfo | sed 's/\\040/ /g' | while IFS= read -r point; do
    case $PWD/ in "$point"/*) exit 1 ;; esac
    case $point in "$PWD"/*) exit 1 ;; esac
done || exit 0

# shellcheck disable=SC2016 # for the inner shell
GIT_DIR=.git git -c core.fsmonitor= ls-files -z 2>/dev/null | xargs -0 sh -c '
    [ $# = 0 ] || rm -rf -- "$@" || exit
    for path; do
        case $path in */*) [ ! -d "${path%/*}" ] || printf "%s\0" "${path%/*}" ;; esac
    done | xargs -0 rmdir -p -- 2>/dev/null || :' sh || exit
remove_tree .git
