# Each server that the agent starts has a folder of its own, with a bell. Whoever has a message for
# the agent leaves it there and rings with its name, so one loop writes all of the server's output
# and long messages never mix.

# Usage: post FOLDER MESSAGE
post() {
    posted=$((posted + 1))
    [ -p "$1/bell" ] && printf '%s\n' "$2" >"$1/$$.$posted" && echo "$$.$posted" 1<>"$1/bell"
}
