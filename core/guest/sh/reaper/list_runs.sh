# FOLDER. Prints each journal's name, after "+" if its supervisor lives and "-" if not.
. ../lib/proc.sh

cd "$1" 2>/dev/null || exit 0
for file in *.ndjson; do
    if read -r pid started 2>/dev/null <"${file%.*}.d/pid" && lives "$pid" "$started"; then
        echo "+$file"
    else
        echo "-$file"
    fi
done
