# CONTROL. Reads lines of "SERVER REPLY", and hands each reply to the server that asked.
. ./post.sh

while read -r server reply; do
    post "$1/$server" "$reply"
done
