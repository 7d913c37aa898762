# Reads each `stat` behind its file's name, as lib/tree.awk does.
{ pid = $0; sub(/[^0-9].*/, "", pid); keeps[pid] = $2 == keeper }
sub(/.*[)] /, "") { parent[pid] = $2; ticks[pid] = $12 + $13 + $14 + $15 }

END {
    getline uptime <"uptime"
    for (pid = parent[self]; keeps[pid]; pid = parent[pid]) root = pid
    for (pid in ticks) {
        depth = 0
        for (up = pid; root && up && up != root && depth++ < 10000;) up = parent[up]
        if ((root && up != root) || pid == self || parent[pid] == self) continue
        count++; total += ticks[pid]; files = files " " pid "/smaps_rollup"
    }
    # Pss divides a shared page among its users.
    reader = "grep -hs ^Pss: /dev/null" files
    while ((reader | getline) > 0) memory += $2
    printf "%.0f %.0f %.0f %s\n", count, memory, total, uptime
}
