# FOLDER RECURSIVE. Prints a record for each entry: see sandbox/files/listing.c.
. ../lib/files.sh

enter "$1"
if [ -n "$2" ]; then set --; else set -- -maxdepth 1; fi
record='%f %s %Y %n//'
# shellcheck disable=SC2016 # for the inner shell
links='for link; do stat -c "$0" "$link" && { readlink "$link"; printf "\\000"; }; done'

# Files come and go while an agent works, so one that has gone is no failure.
! {
    find . -mindepth 1 "$@" -type l -exec sh -c "$links" "$record" {} + \
        -o -exec stat -c "$record" {} + 2>&1 >&3 |
        grep -v ': No such file or directory$' >&2
} 3>&1
