# FOLDER. Prints the numbers of its owner and its group.
# shellcheck disable=SC2046 # the fields of a line
set -- $(cd "$1" && ls -dn .)
echo "$3 $4"
