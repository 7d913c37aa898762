# FOLDER PATH SPARED... Removes FOLDER/PATH, or with an empty PATH all that FOLDER holds, but for the
# SPARED paths and the folders that lead to them.
. ../lib/files.sh

clear_inside() (
    top=$1
    shift
    [ -w "$top" ] || chmod u+rwx "$top"
    for entry in "$top"/* "$top"/.[!.]* "$top"/..?*; do clear_entry "$entry" "$@"; done
)

clear_entry() {
    path=$1
    shift
    [ -e "$path" ] || [ -L "$path" ] || return 0
    for spared; do
        case $path/ in "./$spared"/*) return 0 ;; esac
    done
    for spared; do
        case ./$spared in "$path"/*)
            if [ ! -d "$path" ] || [ -L "$path" ]; then break; fi
            clear_inside "$path" "$@" || exit
            rmdir "$path" 2>/dev/null
            return 0
            ;;
        esac
    done
    remove_tree "$path" || exit
}

cd "$1" 2>/dev/null || exit 0
chosen=$2
shift 2
if [ -n "$chosen" ]; then clear_entry "./$chosen" "$@"; else clear_inside . "$@"; fi
