# shellcheck disable=SC2154 # the host sets $moor_node and $program before this
# What the catalogued agents' launch texts share. $program is the agent's path, and $moor_node is the
# Node for it, unless it finds its own. $1 is `terminal` to start its terminal interface.
#
# Each turns off updates and telemetry, and keeps the key out of files. None replaces a file of the
# user's, who may have mounted settings of their own.

# Nothing in the environment leads to that Node, so the agent's commands do not find it. The agents
# start their own helpers by its path.
start() {
    if [ -n "$moor_node" ] && head -c 19 "$1" | grep -qx '#!/usr/bin/env node'; then
        exec "$moor_node" "$@"
    fi
    exec "$@"
}

# Usage: inherit FROM TO. With a profile, its folder becomes the agent's own. This links in what that
# lacks, above all the agent's history, so that a change of profile keeps the conversation.
inherit() {
    mkdir -p "$2"
    for file in "$1"/* "$1"/.[!.]*; do
        [ ! -e "$file" ] || [ -e "$2/${file##*/}" ] || ln -s "$file" "$2"
    done
}
