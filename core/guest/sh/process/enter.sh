# CONTROL TREE PATH=VALUE COMMAND... The last step before a process's command. The PATH, which may
# be empty, is set only here so that the supervisor keeps its own.
echo $$ >"$1/command"
export MOORAGE_TREE="$2" ${3:+"$3"}
shift 3
exec "$@"
