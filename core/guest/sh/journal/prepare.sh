# CONTROL JOURNAL ERRORS. Makes the files that a supervisor needs.
. ./new_files.sh

mkdir -p "$1" && cd "$1" && make_files "$2" "$3"
