"""Link gates: what regions and a top speed forbid, whatever the method.

Each takes scalars inside a kernel, and NumPy arrays from Python, and says what is allowed.
"""

from typing import Any

from phenomot.matching.jit import inline

#: The top speed in pixels per unit of time, and the pixels that jitter may seem to move a box.
SpeedLimit = tuple[float, float]
NO_SPEED_LIMIT: SpeedLimit = (1e100, 0.0)  # not inf, which inlined arithmetic may not meet


@inline
def group_gate(earlier_group: Any, later_group: Any) -> Any:
    """An object stays in its pot or arena. A group below 0 is none."""
    return (earlier_group == later_group) | (earlier_group < 0) | (later_group < 0)


@inline
def exit_gate(in_exit: Any, frames_apart: Any) -> Any:
    """An object that is lost in an exit has left."""
    return (in_exit == 0) | (frames_apart <= 1)


@inline
def speed_gate(squared_move: Any, elapsed: Any, limit: SpeedLimit) -> Any:
    """An object moves no faster than the top speed, though its box may jitter."""
    return (squared_move <= (limit[0] * elapsed) ** 2) | (squared_move <= limit[1] ** 2)
