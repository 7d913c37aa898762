"""Which requests go wrong, and how."""

from __future__ import annotations

import random
import re
import threading
from collections import Counter

KINDS = (
    "throttle",  # 429, and nothing is done
    "fail_before",  # 5xx, and nothing is done
    "fail_after",  # the work is done, and the reply is a 5xx
    "cut",  # the work is done, and the connection ends in the middle of the reply
    "silence",  # the work is done, and no reply ever comes
)
OUTAGES = (
    "silence",
    "slow",  # each request waits for SLOW_SECONDS
    "dead",  # the connection ends, and nothing is done
)
SLOW_SECONDS = 1.5


class Faults:
    """Spoils about `rate` of the requests whose "METHOD /path" matches `only`.

    Silence costs a client its whole timeout ($MOORAGE_SERVICE_TIMEOUT), so it is ten times rarer.
    No more than two faults fall on one line in a row, so that a client which tries again succeeds.
    """

    def __init__(
        self, seed: int = 0, rate: float = 0, kinds: tuple[str, ...] = KINDS, only: str = ""
    ) -> None:
        self.rate, self.kinds, self.only = rate, kinds, only
        self.injected: Counter[str] = Counter()
        self._outage: tuple[int, str] | None = None
        self._random = random.Random(seed)
        self._planned: list[tuple[str, str]] = []
        self._in_a_row: Counter[str] = Counter()
        self._lock = threading.Lock()

    def plan(self, pattern: str, *kinds: str) -> None:
        """Has the next requests that match meet these faults, in order."""
        with self._lock:
            self._planned += [(pattern, kind) for kind in kinds]

    def break_down(self, kind: str, after: int = 0) -> None:
        """After so many more requests, every one meets this: one of OUTAGES."""
        with self._lock:
            self._outage = (after, kind)

    def mend(self) -> None:
        with self._lock:
            self._outage = None

    def outage(self) -> str | None:
        """The one that the next request would meet."""
        after, kind = self._outage or (1, None)
        return kind if after <= 0 else None

    def choose(self, line: str) -> str | None:
        with self._lock:
            kind = self._take_outage() or self._take_planned(line) or self._draw(line)
            self._in_a_row[line] = self._in_a_row[line] + 1 if kind else 0
            if kind:
                self.injected[kind] += 1
            return kind

    def status(self) -> int:
        return self._random.choice((500, 502, 503, 504))

    def _take_outage(self) -> str | None:
        if not self._outage:
            return None
        after, kind = self._outage
        self._outage = (after - 1, kind)
        return kind if after <= 0 else None

    def _take_planned(self, line: str) -> str | None:
        for index, (pattern, _) in enumerate(self._planned):
            if re.search(pattern, line):
                return self._planned.pop(index)[1]
        return None

    def _draw(self, line: str) -> str | None:
        if self._in_a_row[line] >= 2 or not re.search(self.only, line):
            return None
        if self._random.random() >= self.rate:
            return None
        weights = [1 if kind == "silence" else 10 for kind in self.kinds]
        return self._random.choices(self.kinds, weights)[0]
