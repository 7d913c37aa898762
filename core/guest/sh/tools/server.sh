# JOURNAL CONTROL LIMIT TOOLS OWN_VERSION MCP_VERSION OLDER_VERSIONS. Serves MCP on stdio, and leaves
# the calls of tools in the journal for a host to answer.
. ./post.sh

journal=$1 control=$2 limit=$3 tools=$4 own_version=$5 mcp_version=$6 older_versions=$7

# Prints a member of $line. Only `params` nests, so every other is at the line's start or end.
member() {
    value='(-?[0-9]+|"([^"\\]|\\.)*")'
    other='"[a-z]+" *: *'$value
    printf '%s\n' "$line" | LC_ALL=C sed -n -E \
        -e "s/^ *[{] *($other *, *)*\"$1\" *: *$value.*/\\4/p" -e t \
        -e "s/.*\"$1\" *: *$value( *, *$other)* *[}][[:space:]]*\$/\\1/p"
}

reply() {
    [ -z "$id" ] || post "$me" '{"jsonrpc":"2.0","id":'"$id,$1}"
}

refuse() {
    reply '"error":{"code":'"$1"',"message":"'"$2"'"}'
}

greet() {
    version=$mcp_version
    for pair in $older_versions; do
        case $line in *\""${pair%=*}"\"*) version=${pair#*=} && break ;; esac
    done
    server='"serverInfo":{"name":"moorage","version":"'$own_version'"}'
    reply '"result":{"protocolVersion":"'"$version"'","capabilities":{"tools":{}},'"$server}"
}

# The call and its newline are one word, so that they are one write.
forward() {
    printf %s '{"server":"'"${me##*/}"'","id":'"${id:-null}"',"message":'"$line}
" >>"$journal"
}

me=$(mktemp -d "$control/XXXXXX") && mkfifo "$me/bell" || exit
exec 3<>"$me/bell"
# With /dev/null for input, this would look like a command that the agent had left running.
(
    while read -r name && [ -n "$name" ] && cat "$me/$name"; do rm "$me/$name"; done
    rm -rf "$me"
) <&3 &
trap 'echo >&3' EXIT
trap exit HUP INT TERM

while IFS= read -r line; do
    id=$(member id)
    case $(member method) in
    '"initialize"') greet ;;
    '"ping"') reply '"result":{}' ;;
    '"tools/list"') reply '"result":{"tools":'"$tools}" ;;
    '"tools/call"')
        if [ "$(printf %s "$line" | wc -c)" -le "$limit" ]; then
            forward
        else
            refuse -32602 "The call is larger than $limit bytes"
        fi
        ;;
    '"notifications/cancelled"') forward ;;
    ?*) refuse -32601 'Method not found' ;;
    esac
done
