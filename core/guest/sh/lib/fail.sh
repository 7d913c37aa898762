
# Usage: fail CODE MESSAGE. Ends the script, and the call with it. CODE is an error's code as users
# see it, such as `conflict`: guest/script.c lists those that a script may give.
fail() {
    printf '\nmoorage: %s: %s\n' "$1" "$2" >&2
    exit 1
}
