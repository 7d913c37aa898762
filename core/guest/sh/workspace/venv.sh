# MOUNTED PLACE. Makes a virtual environment that is mounted elsewhere appear in the workspace. The
# place is a real folder, and its files are real, so that git ignores it as it does on the host.
# Nothing is mounted there, so the sandbox can replace it.
mkdir -p "$2" || exit
for part in "$1"/* "$1"/.gitignore; do
    if [ -e "$2/${part##*/}" ] || [ -L "$2/${part##*/}" ]; then
        continue
    elif [ -d "$part" ]; then
        ln -s "$part" "$2" || exit
    elif [ -f "$part" ]; then
        cp "$part" "$2" || exit
    fi
done
