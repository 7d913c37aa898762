# ARGUMENT... This is bin/node in the folder NODE-libraries. It starts the Node in the folder NODE,
# on x86-64, in an image that has no libstdc++.
#
# The loader is told of the libraries directly, because a variable would reach the agent's commands.
# Node then takes the loader for itself, so exec-path.cjs has it start its children through here.
exec /lib64/ld-linux-x86-64.so.2 --library-path "${0%/bin/node}/lib" \
    "${0%-libraries/bin/node}/bin/node" \
    --require "${0%/bin/node}/exec-path.cjs" "$@"
