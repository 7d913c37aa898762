# PACKAGE PROGRAM TARGET. Prints the path of an agent that the sandbox has, or nothing if it can
# install one.
. ../lib/fail.sh

name=${2##*/}
command -v "$name" && exit
[ ! -e "$3/node_modules/$2" ] || { printf '%s\n' "$3/node_modules/$2" && exit; }

has=neither
if command -v npm >/dev/null && version=$(node --version); then
    has="Node $version" version=${version#v}
    [ "${version%%.*}" -lt 20 ] || exit 0
fi
remedy="Node 20 or later and npm, or with $name on its PATH (\`npm install -g $1\`)"
fail unsupported "it needs an image with $remedy; this sandbox has $has"
