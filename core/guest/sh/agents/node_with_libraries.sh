# shellcheck disable=SC2154 # install_libraries.sh sets $moor_loader before this
# ARGUMENT... This is bin/node in the folder NODE-libraries. It starts the Node in the folder NODE,
# in an image that has no libstdc++. That folder is beside this one, or else in the user's mount.
#
# The loader is told of the libraries directly, because a variable would reach the agent's commands.
# Node then takes the loader for itself, so exec-path.cjs has it start its children through here.
moor_own=${0%/bin/node} moor_node=${0%-libraries/bin/node}
[ -d "$moor_node" ] || moor_node=/opt/moorage/agents/${moor_node##*/}
exec "$moor_loader" --library-path "$moor_own/lib" "$moor_node/bin/node" \
    --require "$moor_own/exec-path.cjs" "$@"
