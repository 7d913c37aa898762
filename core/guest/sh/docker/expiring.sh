# FOLDER. The first process of a container with a time to live. Each end that a host has set is a
# file there, named for its time in milliseconds, and this exits at the latest of them.
cd "$1" || exit
while :; do
    end=0
    for time in *; do [ "$time" -gt "$end" ] && end=$time; done
    for time in *; do [ "$time" -lt "$end" ] && rm "$time"; done
    now=$(date +%s) || continue
    [ $((now * 1000)) -lt "$end" ] || exit 0
    sleep $(((end + 999) / 1000 - now))
done 2>/dev/null
