# Usage: send SIZE ENCODING. Passes on at most so many bytes, `raw` or as `base64`, and ends the reply.
send() {
    if [ "$2" = raw ]; then head -c "$1"; else head -c "$1" | base64; fi && printf .
}
