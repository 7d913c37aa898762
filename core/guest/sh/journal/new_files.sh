# For the scripts that make a journal, which only the sandbox's user may read.
export LC_ALL=C
umask 077

# Usage: make_files JOURNAL ERRORS, in the control folder. A racing host may have made some already.
make_files() {
    mkfifo bell stderr alarm 2>/dev/null
    [ -p bell ] && [ -p stderr ] && : >>inbox && : >>./exit && : >>"$1" && : >>"$2"
}
