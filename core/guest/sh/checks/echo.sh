# Prints back two lines of its input, the first through /dev/stdout and the last without its end,
# and then fails.
echo ready
read -r line
echo "$line" >/dev/stdout
read -r line
printf %s "$line"
echo trouble >&2
exit 3
