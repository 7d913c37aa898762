# FILE NAME... Has a hosts file give these names, in place of those that it was given before.
#
# A resolver would carry anything out, in the names that it is asked for. E2B's firewall looks up an
# allowed name itself, whatever address it was sent to, so any address will do here.
file=$1
shift
kept=$(grep -v ' # moorage$' "$file")
{
    printf '%s\n' "$kept"
    for name; do echo "192.0.2.1 $name # moorage"; done
} >"$file"
