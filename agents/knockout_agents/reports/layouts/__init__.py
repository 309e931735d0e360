"""One layout for each kind of result: what is said of it, and in what order."""

from ..blocks import Layout
from ..results import Results
from .arena import arena_layout
from .exploit import exploit_layout
from .matches import compare_layout, eval_layout
from .notices import notices_of, setting_of


def layout_of(results: Results) -> Layout:
    if results["kind"] == "eval":
        return eval_layout(results)
    if results["kind"] == "compare":
        return compare_layout(results)
    if results["kind"] == "arena":
        return arena_layout(results)
    return exploit_layout(results)


__all__ = ["layout_of", "notices_of", "setting_of"]
