# Prints the pids in the file `tree` whose processes still live after five seconds.
. ../lib/proc.sh

patience=50
while read -r pid; do
    while lives "$pid" && [ $((patience -= 1)) -gt 0 ]; do sleep 0.1; done
    ! lives "$pid" || echo "$pid lives"
done <tree
