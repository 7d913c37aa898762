# ROOT. Prints `gone` unless a sandbox is there.
. ./root.sh

[ -d "$root/state" ] || printf gone
