"""Printing a measure beside its target."""

import statistics

missed: list[str] = []


def row(what: str, measured: float, target: float | None = None, unit: str = "ms") -> None:
    line = f"{what:58}{measured:8.{0 if measured >= 10 else 1}f} {unit:2}"
    if target is not None:
        line += f"   target {target:5.0f}   {'met' if measured <= target else 'MISSED'}"
        missed.extend([what] * (measured > target))
    print(line, flush=True)


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20)[-1]
