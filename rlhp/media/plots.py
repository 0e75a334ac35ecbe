"""Figures as PNG files, drawn without a display and without touching pyplot's state."""

from __future__ import annotations

import io
from typing import Any

from matplotlib.figure import Figure


def panels(count: int = 1, width: float = 4.6, height: float = 3.4) -> tuple[Any, list[Any]]:
    figure = Figure(figsize=(width * count, height), constrained_layout=True)
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    return figure, axes


def plain(text: str) -> str:
    """Dollar signs would start a formula."""
    return text.replace("$", r"\$")


def png(figure: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()
