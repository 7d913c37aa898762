# STEP. `make` writes files for a snapshot, `spoil` changes them and starts a process, and `show`
# describes what a revert has left of both, and tidies up.
set -e
case $1 in
make)
    mkdir kept && cd kept
    mkdir -m 700 empty
    printf '\377\000' >run
    ln -s run link
    chmod 755 run && chmod 555 .
    echo noted >~/.moorage-note
    ;;
spoil)
    chmod 755 kept
    rm -r kept/* ~/.moorage-note
    : >kept/.later
    setsid sleep 600 >/dev/null 2>&1 &
    echo $! >sleeper
    ;;
show)
    grep -ls sleep "/proc/$(cat sleeper)/cmdline" || :
    cd kept
    [ ! -e .later ]
    stat -c '%a %n' . empty run
    readlink link
    od -An -tx1 run
    cat ~/.moorage-note
    rm ~/.moorage-note
    chmod 755 .
    ;;
esac
