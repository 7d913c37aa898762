# Begins the script that writes a profile: a line of `put PATH TEXT` follows for each file.
put() {
    mkdir -p "${1%/*}" && printf %s "$2" >"$1" || exit
}

rm -rf "$MOORAGE_PROFILE"
mkdir -p "$MOORAGE_PROFILE"
