# Source this from the repository's root to use the tools that ci/setup put under build/.
PATH=$PWD/build/venv/bin:$PWD/build/tools/node/bin:$PWD/build/tools/go/bin:$PATH:$PWD/build/tools/mise/bin
export PATH

# conda-forge's Go comes with cgo turned off, and without the name of a compiler.
if [ -d build/tools/go ]; then
    export CGO_ENABLED=1 CC="${CC:-cc}"
fi
