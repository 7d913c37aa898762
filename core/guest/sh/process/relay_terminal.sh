# COMMAND... Runs it on the terminal that the provider gave, as descriptor 7 and $MOORAGE_TERMINAL.
# Its own stdin is typed there, and it prints what is shown.
. ../lib/drain.sh

exec 8<&0 2>/dev/null
cat <&8 >&7 &
m_keys=$!
cat <&7 &
m_screen=$!

# The first terminal that the leader of a new session opens becomes its controlling one.
# shellcheck disable=SC2016 # for the inner shell
setsid sh -c 'exec <>"$MOORAGE_TERMINAL" >&0 2>&0 7>&- 8<&-
    unset MOORAGE_TERMINAL; exec "$@"' sh "$@"
m_code=$?
drain $m_screen
kill $m_keys $m_screen
exit $m_code
