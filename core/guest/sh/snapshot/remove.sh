# FOLDER open|remove. Lets their owner into the folders that stdin names, each with a NUL, or removes
# the paths that it names. One that stays shut makes the step that needs it fail.
. ../lib/files.sh

enter "$1"
[ "$2" = open ] || exec xargs -0 rm -rf
xargs -0 chmod u+rwx 2>/dev/null || :
