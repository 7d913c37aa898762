
# Usage: drain PID. Waits for a `cat` whose writer has ended. It gives up after half a second, since
# a background child may keep the stream open.
drain() {
    m_pause=0
    while kill -0 "$1" && [ $m_pause -lt 32 ]; do
        sleep 0.0$((m_pause / 10))$((m_pause % 10))
        m_pause=$((m_pause + 1))
    done
}
