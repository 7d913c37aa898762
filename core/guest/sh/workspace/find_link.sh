# WORKSPACE PATH. Prints a link on the way to that path of the workspace, if there is one.
cd "$1" || exit
path=./$2
until [ "$path" = . ] || [ -L "$path" ]; do path=${path%/*}; done
[ "$path" = . ] || printf %s "${path#./}"
