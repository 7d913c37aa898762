"""What the contenders in Python share."""

import resource
import statistics
import time
from collections.abc import Callable


def childrens_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_so_far() -> float:
    return time.process_time() + childrens_cpu()


def report(count: int, cpu: float, wall: float) -> None:
    print(f"count {count}\ncpu {cpu}\nwall {wall}")


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise RuntimeError(f"got {actual!r} in place of {wanted!r}")


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Its CPU time and its wall time. Work that times itself returns the latter, as a float."""
    cpu, began = cpu_so_far(), time.perf_counter()
    own = work()
    wall = own if isinstance(own, float) else time.perf_counter() - began
    return cpu_so_far() - cpu, wall


def repeat(count: int, step: Callable[[], object]) -> None:
    """Reports the mean CPU time and the median wall time, after a tenth as many to warm up."""
    for _ in range(count // 10):
        step()
    cpus, walls = zip(*(timed(step) for _ in range(count)), strict=True)
    report(count, statistics.mean(cpus), statistics.median(walls))
