# Refuses a sandbox that lacks something which Moorage needs.
[ -r /proc/self/stat ] || fail unavailable '/proc is not mounted'
for tool in awk cat dd env grep mkdir mkfifo rm setsid sleep wc; do
    command -v $tool >/dev/null || fail unavailable "$tool is not installed"
done
