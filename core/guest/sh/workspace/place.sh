# WORKSPACE MUST_BE_EMPTY HOME STATE. Makes the workspace, and prints the three folders without
# links, each with a NUL. It prints nothing if the workspace must be empty and is not.
. ../lib/files.sh

make_folder "$1"
enter "$1"
[ -w . ] || fail io 'Permission denied'
[ -z "$2" ] || [ -z "$(ls -A)" ] || exit 0
for folder in "$1" "$3" "$4"; do
    enter "$folder"
    printf '%s\000' "$PWD"
done
