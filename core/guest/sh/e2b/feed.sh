# FILE ARGV... Becomes the command, with the file as its input, and deletes that.
. ../cloud/sweep.sh

exec <"$1" && rm "$1" && shift && exec "$@"
