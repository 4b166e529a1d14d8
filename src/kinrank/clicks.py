"""Click models: what a list's clicks say about the items on it."""

from kinrank.kernels.items import Observations
from kinrank.kernels.jit import kernel


@kernel
def keep_examined(shown: Observations, displayed: int) -> None:
    """Cut a list, whose rewards mark its clicks, down to the slots that the user examined."""
    last_click = shown.count
    while last_click > 0 and shown.rewards[last_click - 1] == 0:
        last_click -= 1
    shown.count = last_click if last_click else displayed
