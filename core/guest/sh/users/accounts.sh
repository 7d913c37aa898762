# STEP [USER GROUP]... Either of a pair may be empty. `look` prints a line if any account or
# membership is missing, and `add`, which takes root, adds those.
PATH=$PATH:/usr/sbin:/sbin

has_user() { [ -z "$1" ] || id "$1" >/dev/null 2>&1; }
has_group() { [ -z "$1" ] || cut -d: -f1 /etc/group | grep -qxF "$1"; }
is_member() { [ -z "$1" ] || [ -z "$2" ] || id -Gn "$1" | tr ' ' '\n' | grep -qxF "$2"; }

if command -v useradd >/dev/null; then
    add_group() { groupadd "$1"; }
    add_user() { useradd -m -g "$1" -s /bin/sh "$1"; }
    add_member() { usermod -aG "$2" "$1"; }
else
    add_group() { addgroup "$1"; }
    add_user() { adduser -D -G "$1" -s /bin/sh "$1"; }
    add_member() { addgroup "$1" "$2"; }
fi

step=$1
shift
while [ $# -gt 0 ]; do
    if [ "$step" = look ]; then
        { has_user "$1" && has_group "$2" && is_member "$1" "$2"; } || echo missing
    else
        has_group "$2" || add_group "$2" || exit
        has_user "$1" || { { has_group "$1" || add_group "$1"; } && add_user "$1"; } || exit
        is_member "$1" "$2" || add_member "$1" "$2" || exit
    fi
    shift 2
done
