# FOLDER. Removes it, though a host that is launching the agent may be adding files meanwhile.
for _ in 1 2 3 4 5 6 7 8; do
    rm -rf "$1" 2>/dev/null && exit
    sleep 0.05
done
rm -rf "$1"
