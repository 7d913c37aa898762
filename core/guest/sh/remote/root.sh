# Sets $root to $1, in which ~/ stands for the home.
# shellcheck disable=SC2034
case $1 in \~/*) root=$HOME/${1#??} ;; *) root=$1 ;; esac
