"""The charts of the README and of docs/performance.md."""

from pathlib import Path

from .measure import Result
from .row import Row

OURS = "#1b7f5c"
#: Some of each kind, from jobs that fusion wins to those where the peer too is near a copy's time.
HEADLINE = {
    "w2": "Pillow's resize and normalise, 64 frames",
    "w1": "NV12 to a model's input, 64 frames",
    "w6": "250,000 lidar points to pillars",
    "filter7_u8": "7x7 filter, 4K",
    "gauss5_c3": "Gaussian blur, 4K",
    "canny_photo": "Canny, 4K",
    "warp_perspective": "Perspective warp, 4K",
    "resize_linear": "Linear resize, 4K",
    "nv12_to_rgb": "NV12 to RGB, 4K",
}


def draw_headline(results: dict[str, Result], device: str, path: Path) -> None:
    from matplotlib.figure import Figure

    bars = []
    for name, title in HEADLINE.items():
        if name in results and results[name]["peers"]:
            ours = results[name]["foveal"]
            peer, theirs = min(results[name]["peers"].items(), key=lambda item: item[1])
            note = f"{theirs / ours:.1f}x   {ours:,.0f} µs against {theirs:,.0f} ({peer})"
            bars.append((theirs / ours, title, note))
    if not bars:
        return
    leads, titles, notes = zip(*sorted(bars), strict=True)
    figure = Figure(figsize=(10, 2.5), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(titles, leads, 0.7, color=OURS), notes, padding=4, fontsize=9)
    axes.set_xlim(0, max(leads) * 2)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.set_title(
        f"Times as fast as the fastest peer in the same run, {device}", loc="left", fontsize=10
    )
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path)


def draw_targets(measured: list[tuple[Row, Result]], device: str, path: Path) -> None:
    from matplotlib.figure import Figure

    listed = [(row, result) for row, result in measured if row.target and result["peers"]]
    rows = [(row.name, result) for row, result in reversed(listed)]
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(rows)), dpi=110, layout="constrained")
    axes = figure.subplots()
    series = [
        ("foveal", OURS, -0.2, [result["foveal"] / result["copy"] for _, result in rows]),
        ("fastest peer", "#a7a7a7", 0.2, [min(r["peers"].values()) / r["copy"] for _, r in rows]),
    ]
    for label, colour, shift, ratios in series:
        bars = axes.barh(
            [i - shift for i in range(len(rows))], ratios, 0.4, color=colour, label=label
        )
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.set_yticks(range(len(rows)), [name for name, _ in rows])
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(left=0.5)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set_xlabel("time as a multiple of a copy of the same bytes (shorter is better)")
    axes.set_title(device)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path)
