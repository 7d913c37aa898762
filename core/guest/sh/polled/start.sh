# STATE CWD FOLDER TREE SUPERVISOR. Detaches the supervisor, and passes its own input on to it.
. ../lib/fail.sh
. ../remote/enter.sh

enter_sandbox "$1" "$2"
# A folder that already exists was left by abandon.sh, which overtook this.
[ ! -d "$3" ] || { rm -rf "$3"; exit 1; }
mkdir -m 700 "$3" || exit
# The substitution ends when the supervisor, having read its input, lets go of our streams.
[ "$(setsid setsid env "MOORAGE_TREE=$4" sh -c "$5" sh "$3")" = started ]
