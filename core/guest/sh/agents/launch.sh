# shellcheck disable=SC2154 # the host sets $installed and $program before this
# What the catalogued agents' launch texts share. $program is the agent's path, and $installed is its
# folder if it is the host's. $1 is `terminal` to start its terminal interface.
#
# Each turns off updates and telemetry, and keeps the key out of files. None replaces a file of the
# user's, who may have mounted settings of their own.

# The agent runs on the Node that it was installed with. Its commands get that Node only if the
# sandbox has no other.
start() {
    if [ -n "$installed" ]; then
        export PATH="$PATH:$installed/bin"
        ! head -c 19 "$1" | grep -qx '#!/usr/bin/env node' || set -- "$installed/bin/node" "$@"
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
