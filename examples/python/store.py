"""A store in two dictionaries: the least that a driver must do.

Run this file to put it through Moorage's store checks.
"""

import sys
import threading

import moorage


class DictStore(moorage.StoreDriver):
    def __init__(self) -> None:
        self.lock = threading.RLock()  # methods run on several threads at once
        self.records: dict[tuple[str, str], moorage.Record] = {}
        self.logs: dict[str | None, list[moorage.LogEntry]] = {}

    def commit(self, commit: moorage.Commit) -> None:
        with self.lock:
            for write in commit.writes:
                if self.get(moorage.RecordKey(write.kind, write.id)).version != write.expected:
                    raise moorage.ConflictError(f"the {write.kind} {write.id} has changed")
            for write in commit.writes:
                record = moorage.Record(id=write.id, version=write.version, data=write.data)
                self.records[write.kind, write.id] = record
                if not write.version:
                    del self.records[write.kind, write.id]
            if commit.entries:
                self.logs.setdefault(commit.log, []).extend(commit.entries)
            if commit.drop_log:
                self.logs.pop(commit.log, None)

    def read(self, query: moorage.LogQuery) -> moorage.LogPage:
        end = query.after + query.limit if query.limit else None
        with self.lock:
            return moorage.LogPage(entries=self.logs.get(query.log, [])[query.after : end])

    def get(self, key: moorage.RecordKey) -> moorage.Record:
        with self.lock:
            return self.records.get((key.kind, key.id), moorage.Record(id=key.id))

    def list(self, query: moorage.RecordQuery) -> moorage.RecordPage:
        with self.lock:
            keys = sorted(k for k in self.records if k[0] == query.kind and k[1] > query.after)
            return moorage.RecordPage(
                records=[self.records[k] for k in keys[: query.limit or None]]
            )


if __name__ == "__main__":
    with moorage.Client(store_driver=DictStore()) as client:
        checks = list(client.check_store())
    for check in checks:
        print("ok  " if check.ok else "FAIL", check.name, check.detail)
    sys.exit(not all(check.ok for check in checks))
