# FOLDER NAME. Makes FOLDER/NAME from the tar stream on stdin, which holds NAME and then a file
# called `complete`: tar does not notice a stream that is cut between two files.
. ../lib/fail.sh

umask 022
mkdir -p "$1" && cd "$1" || exit
for stage in .part.*; do
    kill -0 "${stage##*.}" 2>/dev/null || rm -rf "$stage"
done

stage=.part.$$
trap 'rm -rf "$stage"' EXIT
rm -rf "$stage" && mkdir "$stage" && tar -xof - -C "$stage" || exit
[ -e "$stage/complete" ] || fail io "the stream was cut short"
# Of hosts that race, the first to move its folder wins.
mv "$stage/$2" . 2>/dev/null || [ -d "$2" ]
