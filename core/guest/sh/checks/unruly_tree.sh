# Starts children that are hard to kill, notes every pid in the file `tree`, prints "grown", and
# waits. Each child is tied to it in a different way: by parent, variables or session.
child='trap "" HUP INT TERM; echo $$ >>tree; exec sleep 600'
echo $$ >tree
sh -c "$child" &
env -i "PATH=$PATH" setsid sh -c "$child" &
(setsid sh -c "$child" &)
(env -i "PATH=$PATH" sh -c "$child" &)
until [ "$(wc -l <tree)" -eq 5 ]; do sleep 0.05; done
echo grown
wait
