"""The look that all of the lab's figures share. It needs the `lab` extra."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "ebbtide",
}
# Red is kept for warnings.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#8c564b", "#9467bd", "#a6a619", "#17becf", "#7f7f7f"),
)


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def picture(figure: Figure, format: str) -> bytes:
    """As png or svg. It has no date, so the same figure gives the same bytes."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=format, dpi=110, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
