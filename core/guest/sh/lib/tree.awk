# Reads the names of the marked `environ` files, then each `stat` behind its file's name. Prints the
# live members of the tree, and their process groups negated.
BEGIN { split(known, list); for (i in list) member[list[i]] = 1 }
{ pid = $0; sub(/[^0-9].*/, "", pid) }
/^[0-9]*.environ$/ { member[pid] = 1; next }

# A command's name may hold anything, newlines too, so only what follows the last ") " is believed.
sub(/.*[)] /, "") {
    if (!(pid in parent)) order[++count] = pid
    parent[pid] = $2; group[pid] = $3; session[pid] = $4; live[pid] = $1 != "Z" || $18 > 1
}

END {
    do {
        grew = 0
        for (i = 1; i <= count; i++) {
            pid = order[i]; s = session[pid]
            if (!(pid in member)) {
                if (pid != caller && ((parent[pid] in member) || (s in taken)))
                    member[pid] = grew = 1
            } else if (!(s in taken) && s > 1 && s != session[caller]) {
                # A member's session is not taken if a stranger leads it.
                if ((s in member) || !live[s]) taken[s] = grew = 1
            }
        }
    } while (grew)
    for (i = 1; i <= count; i++) {
        pid = order[i]; g = group[pid]
        if (!(pid in member) || !live[pid]) continue
        printf "%s ", pid
        if ((session[pid] in taken) && g > 1 && !named[g]++) printf "-%s ", g
    }
}
