# Goes before another script, whose arguments it reads as a line of shell, so that they are on no
# command line. `read` takes no more than that line, and leaves the rest for the script.
. ./newline.sh

IFS= read -r moor_line || { printf moorage-got-no-input; exit; }
eval "$moor_line"
