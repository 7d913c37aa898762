# CONTROL. Prints `full` if output was lost, or `expired=NOTE` if a deadline ended the run.
if [ -e "$1/full" ]; then
    echo full
elif [ -s "$1/expired" ]; then
    read -r note <"$1/expired"
    echo "expired=$note"
fi
