# In a container, kills the trees of the daemons that have lost their mark: see lib/tree.sh. They
# are the first process's children outside its session. A pod's other containers have other mounts.
# shellcheck disable=SC2154 # read_stat sets them
. ../lib/fail.sh
. ../lib/tree.sh

is_orphan() {
    read_stat "$1" && [ "$proc_parent" = 1 ] && [ "$proc_session" != "$first_session" ] &&
        [ "$(readlink "$1/ns/mnt")" = "$mounts" ] && ! grep -qs MOORAGE_TREE= "$1/environ"
}

cd /proc || exit
read_stat 1 || exit
first_session=$proc_session mounts=$(readlink self/ns/mnt) orphans=
for pid in [0-9]*; do
    ! is_orphan "$pid" || orphans="$orphans $pid"
done 2>/dev/null
[ -z "$orphans" ] || kill_tree orphans "$orphans" || fail io 'some of its processes would not end'
