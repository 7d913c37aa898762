# TREE [TIP "BRANCH COMMIT TIP" [OFFER]]. Notes work that has gone out, though not to the folder's
# files. OFFER is "COMMIT" and four trees: the two bases, and what they become once the folder has
# COMMIT.
. ./baseline.sh

make_scratch
{ kept taken && printf '%s\n' "$1" "$2"; } | grep . | keep taken
[ -z "$3" ] || { kept branches && echo "$3"; } | keep branches
[ -z "$4" ] || echo "$4" | keep offer
