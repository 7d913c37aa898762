# VALUE. Prints something if a process has it: see lib/tree.sh.
cd /proc && grep -l "MOORAGE_TREE=$1" [0-9]*/environ 2>/dev/null
exit 0
