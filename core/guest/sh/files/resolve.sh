# KEEP_LINK PATH... Prints each path without links, and a NUL. If KEEP_LINK is y, the first path
# keeps its last link. It walks as the kernel would, since BusyBox has no `realpath -m`.
. ../lib/files.sh

keep=$1
shift
for rest; do
    found='' links=0 rest=$rest/
    while [ -n "$rest" ]; do
        part=${rest%%/*} rest=${rest#*/}
        case $part in
        '' | .) continue ;;
        ..) found=${found%/*}; continue ;;
        esac
        if [ -L "$found/$part" ] && [ "$rest$keep" != y ]; then
            [ $((links += 1)) -le 40 ] || fail invalid 'Too many levels of symbolic links'
            target=$(readlink -n "$found/$part" && echo /.) || exit
            case $target in /*) found='' ;; esac
            rest=${target%.}$rest
        else
            found=$found/$part
        fi
    done
    printf '%s\000' "${found:-/}"
    keep=''
done
