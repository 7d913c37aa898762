# PREFIX. Prints the files whose paths start so, except those that save.sh is still writing.
for file in "$1"*; do
    case ${file##*/} in *.[0-9]*) continue ;; esac
    [ ! -f "$file" ] || cat "$file" || exit
done
