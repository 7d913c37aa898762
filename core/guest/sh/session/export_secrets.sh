# SANDBOX_SECRETS SESSION_SECRETS NAME... Exports only those, for the MCP server that follows.
moorage_shared=$1 moorage_own=$2
shift 2
for moorage_name; do
    moorage_value=$(
        for file in "$moorage_shared" "$moorage_own"; do
            # shellcheck disable=SC1090 # a file of exports
            [ ! -f "$file" ] || . "$file"
        done
        # The dot keeps the value's last newlines.
        eval "printf %s. \"\$$moorage_name\""
    )
    export "$moorage_name=${moorage_value%.}"
done
