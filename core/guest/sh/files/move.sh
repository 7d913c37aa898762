# PATH DESTINATION. It replaces a file or a link there, but not a folder.
. ../lib/files.sh

[ -e "$1" ] || ls -d "$1" >/dev/null || exit
[ "$1" != "$2" ] || exit 0
[ -L "$2" ] || [ ! -d "$2" ] || fail conflict 'File exists'
make_folder "${2%/*}/"
exec mv -fT "$1" "$2"
