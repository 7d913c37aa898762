# shellcheck shell=sh
# Source this from the repository's root to use the tools that ci/setup put under build/.
PATH=$PWD/build/venv/bin:$PWD/build/tools/node/bin:$PWD/build/tools/go/bin:$PATH
export PATH
