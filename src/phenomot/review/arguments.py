"""Holds what a page sends to the type annotations of the function that takes it."""

from pydantic import ConfigDict, validate_call

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))
