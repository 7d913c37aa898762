# KEEPER_NAME. Prints the number of processes, their KiB, their ticks, and the seconds since boot.
# Under a keeper they are what descends from it, and elsewhere all that /proc shows.
program=$(cat ./usage.awk)

cd /proc && export LC_ALL=C || exit
{ grep '' /dev/null [0-9]*/stat 2>/dev/null || :; } | awk -v self=$$ -v keeper="($1)" "$program"
