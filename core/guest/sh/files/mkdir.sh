# PATH MODE. Makes a folder and those above it. A MODE of 0 is none.
. ../lib/files.sh

[ -d "$1" ] || [ ! -e "$1" ] || fail conflict 'File exists'
make_folder "$1"
[ "$2" = 0 ] || chmod "$2" "$1"
