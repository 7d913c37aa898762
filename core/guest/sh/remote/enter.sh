# Usage: enter_sandbox STATE CWD. The caller provides `fail`.
enter_sandbox() {
    [ -d "$1" ] || fail not_found 'the sandbox is gone'
    cd -P "$2" 2>/dev/null || {
        moor_why=$(LC_ALL=C ls -d "$2/." 2>&1 >/dev/null)
        fail invalid "cwd: cannot enter $2${moor_why:+: ${moor_why##*: }}"
    }
    unset OLDPWD
}
