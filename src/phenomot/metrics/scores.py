"""The result of an evaluation."""

from typing import Any, NoReturn

#: The headline scores, in the order of a table, and what each one means.
GLOSSARY = {
    "HOTA": "Overall accuracy, 0 to 100: the geometric mean of DetA and AssA",
    "DetA": "Whether the right objects were found, 0 to 100",
    "AssA": "Whether each object kept one identity, 0 to 100",
    "LocA": "How closely matches fit the truth, 0 to 100",
    "IDF1": "The share of rows with the right identity, 0 to 100",
    "MOTA": "100 less the misses, false rows and switches per 100 true rows; can be negative",
    "MOTP": "The mean similarity of matches, 0 to 100; higher is better",
    "IDSW": "Times that a true object changed its track",
    "Frag": "Times that a true object was lost and found again",
    "MT": "True objects tracked in more than 80% of their frames",
    "ML": "True objects tracked in less than 20% of their frames",
    "count_error": "How far the number of tracks is from the number of true objects, in percent",
}


class Scores(dict[str, Any]):
    """A read-only mapping of scores: `scores["HOTA"]`, `scores.HOTA` or `json.dumps(scores)`.

    Besides the numbers it holds `per_threshold`, `protocol` and, if several sequences were pooled,
    `sequences`, which maps each one's name to its own scores.
    """

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no score {name!r}. Choose from: {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        shown = [f"{k}={round(self[k], 2)}" for k in GLOSSARY if self.get(k) is not None]
        return f"Scores({', '.join(shown)})"

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return type(self), (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("Scores are read-only. Change a copy: dict(scores).")

    __setitem__ = __delitem__ = __setattr__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse
