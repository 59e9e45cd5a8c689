"""One comparison of our time with the peers', and how it is measured."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

ROUNDS = 3  # contenders take turns, so that a busy moment on the machine does not fall on one of them
SECONDS_A_TURN = 0.3
ENOUGH_SECONDS = 5.0  # a contender that has used this much gets no further turn


@dataclass(frozen=True)
class Case:
    """`target` is the least ratio of the fastest peer's time to ours. A peer counts only if its result `agree`s.

    A case also meets its target when we take less than `quick` seconds.
    """

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    target: float = 2.0
    agree: Callable[[Any, Any], Any] | None = None
    quick: float = 0.0
    clock: Callable[[], float] = time.perf_counter


def race(
    contenders: dict[str, Callable[[], Any]], clock: Callable[[], float] = time.perf_counter
) -> tuple[dict[str, float], dict[str, Any]]:
    """The best time of each contender, and its result."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    with warnings.catch_warnings(action="ignore"):
        for turn in range(ROUNDS):
            for name, run in contenders.items():
                end = time.perf_counter() + SECONDS_A_TURN
                while (turn < 2 or sum(times[name]) < ENOUGH_SECONDS) and time.perf_counter() < end:
                    start = clock()
                    results[name] = run()
                    times[name].append(clock() - start)
    return {name: min(each) for name, each in times.items()}, results


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def judge(case: Case) -> tuple[str, bool]:
    """A row of a markdown table, and whether the case meets its target."""
    times, results = race({"": case.ours} | case.peers, case.clock)
    ours = times.pop("")
    counted = {name: each for name, each in times.items() if not case.agree or case.agree(results[""], results[name])}
    peers = ", ".join(f"{name} {duration(each)}{' (differs)' * (name not in counted)}" for name, each in times.items())
    ratio = min(counted.values(), default=float("nan")) / ours
    met = ratio >= case.target or ours < case.quick
    goal = [f"{case.target:.3g}x"] * bool(times) + [f"under {duration(case.quick)}"] * bool(case.quick)
    shown = f"{ratio:.3g}x" if counted else ""
    return f"| {case.name} | {duration(ours)} | {peers} | {shown} | {' or '.join(goal)}{' MISSED' * (not met)} |", met
