# ID WAY OFFSET END. Stores a piece of input that is not the last.
. ./receive.sh

printf .
