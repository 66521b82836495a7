"""The tables of docs/performance.md."""

import re
import statistics
from pathlib import Path
from typing import Any

from .charts import draw_headline, draw_targets
from .measure import Result
from .row import HOST_PEER, Row
from .rows import FAMILIES, ROWS


def describe(result: Result) -> str:
    text = f"{result['foveal']:9.1f} us"
    if result["copy"]:
        text += f"  copy {result['copy']:8.1f} ({result['foveal'] / result['copy']:.2f}x)"
    for name, us in result["peers"].items():
        text += f"  {name} {us:.1f} ({us / result['foveal']:.2f}x)"
    return text


def microseconds(us: float) -> str:
    return f"{us:,.0f}" if us >= 100 else f"{us:.1f}"


def lead(result: Result) -> float | None:
    """How many times faster than the fastest peer."""
    return min(result["peers"].values()) / result["foveal"] if result["peers"] else None


def peer_cells(result: Result) -> list[str]:
    times = sorted(result["peers"].items(), key=lambda peer: peer[1])
    ratio = lead(result)
    return [
        ", ".join(f"{name} {microseconds(us)}" for name, us in times),
        f"{ratio:.2f}" if ratio else "",
    ]


def verdict(row: Row, result: Result) -> str:
    if row.target_lead and not result["peers"]:
        return f"**a lead of {row.target_lead:g}: no peer was timed**"
    if row.target_us:
        met, target = result["foveal"] <= row.target_us, f"{row.target_us:g} µs"
    elif row.target:
        met, target = result["foveal"] <= row.target * result["copy"], f"{row.target:.3g} x copy"
    elif row.target_lead:
        met, target = True, ""
    else:
        met = result["foveal"] <= 1.15 * result["copy"] or (lead(result) or 0) >= 2
        target = "the rule"
    if row.target_lead:
        met = met and (lead(result) or 0) >= row.target_lead
        target = ", ".join(filter(None, [target, f"a lead of {row.target_lead:g}"]))
    return target if met else f"**{target}: missed**"


def table(header: str, lines: list[list[str]]) -> str:
    """In `header`, a trailing colon marks a column of numbers."""
    names = header.split("|")
    rule = ["--:" if name.endswith(":") else "---" for name in names]
    rows = [[name.rstrip(":") for name in names], rule, *lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def measured(section: dict[str, Any]) -> list[tuple[Row, Result]]:
    return [(row, section["rows"][row.name]) for row in ROWS if row.name in section["rows"]]


def summary(section: dict[str, Any]) -> str:
    # A GPU's lead over a CPU would swamp the rest.
    alike = [result for _, result in measured(section) if HOST_PEER not in result["peers"]]
    leads = [ratio for result in alike if (ratio := lead(result))]
    if not leads:
        return f"{section['device']}.\n\n"
    return (
        f"{section['device']}. Over the {len(leads)} rows with a peer on the same device, the leads"
        f" have a geometric mean of {statistics.geometric_mean(leads):.2f}"
        f" and a median of {statistics.median(leads):.2f}.\n\n"
    )


def cuda_table(results: dict[str, Any]) -> str:
    lines = [
        [
            f"`{row.name}`",
            row.title,
            microseconds(result["foveal"]),
            microseconds(result["copy"]),
            f"{result['foveal'] / result['copy']:.2f}",
            verdict(row, result),
            *peer_cells(result),
        ]
        for row, result in measured(results["cuda"])
    ]
    header = "Row|Work|foveal:|Copy:|x copy:|Target|Peers|Lead:"
    return summary(results["cuda"]) + table(header, lines)


def is_batch(row: Row) -> bool:
    if callable(row.shape):
        return row.name.startswith("nn_")
    return isinstance(row.shape, list) or (len(row.shape) == 4 and row.shape[0] > 1)


def opencl_table(results: dict[str, Any]) -> str:
    cuda = results["cuda"]["rows"]
    lines = []
    ratios: dict[str, list[float]] = {}
    for row, result in measured(results["opencl"]):
        if row.name in cuda:
            ratio = result["foveal"] / cuda[row.name]["foveal"]
            lines.append([f"`{row.name}`", microseconds(result["foveal"]), f"{ratio:.2f}"])
            ratios.setdefault("batches" if is_batch(row) else "other rows", []).append(ratio)
    means = ", and ".join(
        f"{statistics.geometric_mean(some):.2f} over {len(some)} {kind}"
        for kind, some in ratios.items()
    )
    text = f"{results['opencl']['device']}. Against CUDA, the geometric mean is {means}.\n\n"
    return text + table("Row|foveal:|x CUDA:", lines)


def families_table(results: dict[str, Any]) -> str:
    def cells(rows: list[Row], section: dict[str, Any]) -> list[str]:
        timed = [section["rows"][row.name] for row in rows if row.name in section["rows"]]
        leads = [ratio for result in timed if (ratio := lead(result))]
        return (
            [f"{statistics.geometric_mean(leads):.2f}", f"{min(leads):.2f}"] if leads else ["", ""]
        )

    def away_from_copy(row: Row) -> bool:
        result = results["cpu_one"]["rows"].get(row.name)
        return bool(result and result["foveal"] > 1.15 * result["copy"])

    lines = [
        [
            name,
            *cells(rows, results["cpu_one"]),
            cells(list(filter(away_from_copy, rows)), results["cpu_one"])[0],
            *cells(rows, results["cpu"]),
        ]
        for name, rows in FAMILIES.items()
    ]
    return table("Family|One thread:|Least:|Away from the copy:|All threads:|Least:", lines)


def cpu_table(section: dict[str, Any]) -> str:
    lines = [
        [
            f"`{row.name}`",
            microseconds(result["foveal"]),
            microseconds(result["copy"]),
            *peer_cells(result),
        ]
        for row, result in measured(section)
    ]
    return summary(section) + table("Row|foveal:|Copy:|Peer|Lead:", lines)


def cached_table(section: dict[str, Any]) -> str:
    def cells(rows: list[Row]) -> list[str]:
        timed = [section["leads"].get(row.name, {}) for row in rows]
        found = []
        for size in sizes:
            leads = [own[size] for own in timed if size in own]
            mean = f"{statistics.geometric_mean(leads):.2f}" if leads else ""
            found += [mean, f"{sum(one < 0.95 for one in leads)} of {len(leads)}"]
        return found

    sizes = section["sizes"]
    groups = {**FAMILIES, "all": ROWS}.items()
    lines = [
        [name, *cells(rows)]
        for name, rows in groups
        if {row.name for row in rows} & set(section["leads"])
    ]
    header = "Family" + "".join(f"|{size}:|Under 0.95:" for size in sizes)
    return f"{section['device']}.\n\n" + table(header, lines)


def calls_table(costs: dict[str, float]) -> str:
    launch, torch = costs["cpp_launch"], costs["torch_add"]
    rows = [
        ("A bare `cuLaunchKernelEx`", "cpp_launch", None),
        ("C++: an operator, allocating its result", "cpp_operator", launch + 1),
        ("C++: the fused camera job", "cpp_fused", launch + 1),
        ("C++: `Bound::run` of it", "cpp_bound", launch + 1),
        ("C++: an operator, with a new number in each call", "cpp_new_number", None),
        ("PyTorch adding a scalar", "torch_add", None),
        ("Python: an operator on a `Tensor`", "python_tensor", 0.6 * torch),
        ("Python: an operator on a PyTorch tensor", "python_torch", torch),
        ("Python: the fused camera job on a `Tensor`", "python_fused", 0.6 * torch),
        ("The camera job's first call, which compiles", "first_call", 500_000),
        ("The same with a warm disk cache", "first_call_cached", 5000),
        ("`import foveal`", "import", 50_000),
    ]

    def against(us: float, target: float | None) -> str:
        if target is None:
            return ""
        return microseconds(target) if us <= target else f"**{microseconds(target)}: missed**"

    lines = [
        [title, microseconds(costs[key]), against(costs[key], target)]
        for title, key, target in rows
    ]
    return table("Call|Host time:|Target:", lines)


def write_report(results: dict[str, Any], folder: Path) -> None:
    """Rewrites what stands between `<!-- NAME -->` and `<!-- end -->`."""
    tables: dict[str, str] = {
        key: cpu_table(results[key]) for key in ("cpu", "cpu_one") if key in results
    }
    if "cuda" in results and all(result["copy"] for _, result in measured(results["cuda"])):
        tables["cuda"] = cuda_table(results)
        draw_targets(
            measured(results["cuda"]), results["cuda"]["device"], folder / "performance.png"
        )
        draw_headline(results["cuda"]["rows"], results["cuda"]["device"], folder / "headline.png")
        if "opencl" in results:
            tables["opencl"] = opencl_table(results)
    if "cpu" in results and "cpu_one" in results:
        tables["families"] = families_table(results)
    if "cached" in results:
        tables["cached"] = cached_table(results["cached"])
    if "calls" in results:
        tables["calls"] = calls_table(results["calls"])
    page = folder / "performance.md"

    def fill(match: re.Match[str]) -> str:
        return (
            f"<!-- {match[1]} -->\n{tables[match[1]]}\n<!-- end -->"
            if match[1] in tables
            else match[0]
        )

    page.write_text(
        re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, page.read_text(), flags=re.DOTALL)
    )
