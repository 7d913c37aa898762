"""Compares the PostgreSQL store's appends with a bare COPY of the same rows into the same table.

ci/build dev bench-appends && PYTHONPATH=tests/rigs python3 tests/stores/bench.py
"""

import itertools
import re
import statistics
import subprocess

from command import BUILD
from engines.postgres import Postgres

EVENTS, ROUNDS = 100_000, 5
MESSAGE = "x" * 199
BATCH = 1250  # as many such lines as a host reads from a journal at once
schemas = (f"bench_{number}" for number in itertools.count())


def append(server: Postgres, schema: str, events: int, batch: int) -> float:
    argv = [BUILD / "bench-appends", server.url(schema=schema), str(events), str(batch), MESSAGE]
    return float(subprocess.check_output(argv))


def copy(server: Postgres) -> float:
    append(server, schema := next(schemas), 0, 1)
    rows = server.folder / "rows"
    rows.write_text("".join(f"1\t{n}\t{n}\t1\tturn\t{MESSAGE}\n" for n in range(1, EVENTS + 1)))
    timing = server.sql(f"\\timing on\n\\copy {schema}.entries FROM '{rows}'")
    return float(re.findall(r"Time: ([\d.]+) ms", timing)[0]) / 1000


def main() -> None:
    with Postgres() as server:
        rounds = [
            (append(server, next(schemas), EVENTS, BATCH), copy(server)) for _ in range(ROUNDS)
        ]
        ours, bare = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{EVENTS} events: {ours:.2f} s; COPY: {bare:.2f} s; ratio {ours / bare:.2f}")
        print(f"A commit of one event: {append(server, next(schemas), 1000, 1):.2f} ms")
        size = server.sql("SELECT pg_total_relation_size('bench_0.entries')")
        print(f"On disk: {int(size) / EVENTS:.0f} bytes for an event of {len(MESSAGE)}")


if __name__ == "__main__":
    main()
