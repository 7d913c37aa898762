# Reads lines from stdin, which `matching` then looks for.
export LC_ALL=C
lines=$(cat)

# Prints each of them that is in its input. BusyBox's grep looks no further in a line than a NUL.
matching() {
    tr '\0' '\n' | grep -oF -f /proc/self/fd/3 3<<END | sort -u
$lines
END
}
