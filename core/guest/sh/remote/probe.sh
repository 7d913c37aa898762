# FOLDER... Checks a sandbox that a plug-in made.
. ../lib/fail.sh

for folder; do
    [ -d "$folder" ] || fail unavailable "the folder $folder does not exist"
done
. ./needs.sh
