# ID WAY OFFSET END PAGE_SIZE ENCODING WORKER ARGV... Stores the last piece of input, starts the worker
# unless a copy of this request has, waits for it, and prints the first page of its result.
. ./receive.sh
. ./send.sh

# One call in 64 sweeps the folder.
case $1 in [0-3]0*) find "$moor_calls" -type f -mmin +5 -exec rm -f {} + ;; esac
moor_page=$5 moor_encoding=$6 moor_worker=$7 moor_misses=0
shift 7
# In a session of its own, it survives a service that kills what its client has given up on.
[ -e "$moor_call" ] || setsid sh -c "$moor_worker" sh "$moor_call" "$@" </dev/null >/dev/null 2>&1
until [ -e "$moor_call.done" ]; do
    { read -r moor_pid <"$moor_call" && [ -e "/proc/$moor_pid/fd/0" ]; } 2>/dev/null ||
        [ $((moor_misses += 1)) -lt 20 ] ||
        fail unavailable 'it was killed, or had no room for its output'
    sleep 0.05
done
send "$moor_page" "$moor_encoding" <"$moor_call.out"
