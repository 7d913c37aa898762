# PATH FOLLOW. Prints its record, without a name: see sandbox/files/listing.c.
export LC_ALL=C
stat ${2:+-L} -c '%f %s %Y //' "$1" || exit
[ ! -L "$1" ] || readlink "$1"
printf '\000'
