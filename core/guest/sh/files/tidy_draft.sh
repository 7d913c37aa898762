# DRAFT. Runs detached beside write.sh, and removes its temporary file if it dies with its host.
. ../lib/drafts.sh

while [ -e "$1" ]; do
    if has_writer "$1"; then sleep 0.3; else exec rm -f -- "$1"; fi
done
