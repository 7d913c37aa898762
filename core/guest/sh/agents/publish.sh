
# Usage: publish STAGE TARGET. Shows a finished folder to sandboxes, whose user may be another.
publish() {
    chmod -R a+rX,go-w "$1"
    mkdir -p "${2%/*}"
    chmod a+rx "${2%/*}"
    rm -rf "$2"
    mv "$1" "$2"
}
