# FILE. The first process of a pod with a time to live, since activeDeadlineSeconds can never be put
# off. The file is the pod's annotation, in seconds. It stays a little longer than that, in which the
# kubelet can bring it the news of a late extension.
while end=$(cat "$1"); ! [ "$(date +%s)" -gt $((end + 10)) ] || [ -z "$end" ]; do sleep 5; done
