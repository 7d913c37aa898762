# FILE. Runs shell text that was too long for a request, and deletes it.
. ../cloud/sweep.sh

# A repeat finds no file. After any code but 1 and 127, the host makes its attempt again.
moor_text=$(cat "$1") && rm "$1" || exit 75
eval "$moor_text"
