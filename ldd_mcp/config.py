"""Settings: a project's thresholds and budgets, and the user's choice of model.

Hooks import this module, so it avoids `dataclasses` and `typing`.
"""

from __future__ import annotations

from pathlib import Path

from ldd_mcp.errors import LddError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: Every setting by name, in the order of the documentation.
SETTINGS: dict[str, Setting] = {}
_MAX_NAMED = 5


class Setting:
    """One key of `config.toml`. As an attribute of `Settings`, it reads as its default."""

    def __init__(self, default: float, low: float, high: float, meaning: str) -> None:
        self.default, self.low, self.high, self.meaning = default, low, high, meaning

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name
        SETTINGS[name] = self

    def __get__(self, instance: object, owner: type) -> float:
        return self.default

    def checked(self, value: Any, path: Path) -> float:
        kind = type(self.default)
        fits = type(value) is kind or (kind is float and type(value) is int)
        if fits and self.low <= value <= self.high:
            return kind(value)
        number = f"a {'whole ' if kind is int else ''}number from {self.low:,} to {self.high:,}"
        wanted = "true or false" if kind is bool else number
        raise LddError(f"{path}: {self.name} is {value!r}. Set it to {wanted}.")


def _setting(default: float, low: float, high: float, meaning: str) -> Any:
    return Setting(default, low, high, meaning)


class Settings:
    """What `.ldd/config.toml` may set.

    That file comes with a repository and is not trusted, so nothing here names a command, a host,
    a model or a key.
    """

    commit_threshold: float = _setting(
        0.7, 0, 1, "A step commits when its calibrated probability reaches this."
    )
    reject_threshold: float = _setting(
        0.4, 0, 1, "A step is rejected when its raw score is below this."
    )
    max_backtracks: int = _setting(
        3, 0, 100, "Backtracks that a chain may spend. Needing another ends it as partial."
    )
    max_primers: int = _setting(5, 0, 10, "Primers shown for one thesis.")
    max_lessons: int = _setting(3, 0, 10, "How many of those primers may be lessons.")
    min_outcomes: int = _setting(
        5, 1, 1000, "Outcomes needed before a record is judged. Until then the catalog primes."
    )
    drift_mae: float = _setting(
        0.15, 0, 1, "The mean absolute error above which drift_warning is set."
    )
    check_timeout: float = _setting(
        120.0, 0.1, 86_400, "Seconds that a named check may run before it is ended."
    )
    lock_timeout: float = _setting(
        15.0, 0.1, 600, "Seconds to wait while another process is writing to the store."
    )
    max_turns: int = _setting(9, 5, 40, "Turns after which a debate goes to the referee.")
    summary_every: int = _setting(6, 2, 100, "Turns between the summaries of a dialogue.")
    context_window: int = _setting(
        16_000, 2000, 10_000_000, "Tokens that the configured model can take in one request."
    )
    model_timeout: float = _setting(
        120.0, 0.1, 3600, "Seconds for one reply of the configured model, retries included."
    )
    token_budget: int = _setting(
        400_000, 1, 1_000_000_000, "Tokens that the model may spend on one chain, debate or turn."
    )
    brief_characters: int = _setting(
        8000, 0, 100_000, "Characters of lessons that the brief may hold."
    )
    hook_lessons: int = _setting(3, 0, 20, "Lessons that one prompt or edit may bring.")
    trigger_timeout: float = _setting(
        0.25, 0.01, 10, "Seconds that one trigger may take on one file before it is cut off."
    )
    max_runs: int = _setting(
        200, 1, 100_000, "Runs that are kept, besides those cited as evidence."
    )
    hooks: bool = _setting(True, 0, 1, "Whether the client hooks speak in this project.")

    def __init__(self, *, warning: str | None = None, **values: float) -> None:
        if unknown := values.keys() - SETTINGS.keys():
            raise TypeError(f"no such settings: {sorted(unknown)}")
        #: Names the keys of the file that this release does not know, and ignored.
        self.warning = warning
        vars(self).update(values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and all(
            getattr(self, name) == getattr(other, name) for name in SETTINGS
        )

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def load_settings(path: Path) -> Settings:
    """A bad value is an error. An unknown key is only a warning: a newer release may know it."""
    if not path.exists():
        return Settings()
    # Imported late, because most projects have no settings file.
    import tomllib

    from ldd_mcp.files import read_text

    try:
        values = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise LddError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    known = {
        name: SETTINGS[name].checked(v, path) for name, v in values.items() if name in SETTINGS
    }
    unknown = [name for name in values if name not in SETTINGS]
    settings = Settings(warning=_unknown_keys(path, unknown) if unknown else None, **known)
    if settings.reject_threshold > settings.commit_threshold:
        raise LddError(f"{path}: reject_threshold is above commit_threshold. Lower it.")
    return settings


def _unknown_keys(path: Path, names: list[str]) -> str:
    from difflib import get_close_matches

    named = []
    for name in names[:_MAX_NAMED]:
        close = get_close_matches(name[:60], SETTINGS, n=1, cutoff=0.8)
        named.append(f"{name[:60]!r} (did you mean {close[0]}?)" if close else repr(name[:60]))
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return (
        f"{path}: ignored {', '.join(named)}{more}, which this release has no setting for. "
        "Correct the name, or upgrade ldd-mcp."
    )


class Endpoint:
    """A model that the user named, by flag or environment and never by a project's file."""

    def __init__(self, model: str, base_url: str | None = None, api_key: str | None = None) -> None:
        self.model, self.base_url, self.api_key = model, base_url, api_key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Endpoint) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.model, self.base_url, self.api_key))

    def __repr__(self) -> str:
        """Leaves out the key, which must never reach a log."""
        return f"Endpoint({self.model!r}, {self.base_url!r})"


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
