"""Settings: a project's thresholds and budgets, and the user's choice of model."""

from dataclasses import dataclass, field, fields
from ipaddress import ip_address
from pathlib import Path
from typing import Any, NamedTuple

from ldd_mcp.errors import LddError
from ldd_mcp.files import read_text

_MAX_NAMED = 5


class Setting(NamedTuple):
    """One key of `config.toml`."""

    name: str
    default: Any
    low: float
    high: float
    meaning: str


def _setting(default: float, low: float, high: float, meaning: str) -> Any:
    return field(default=default, metadata={"low": low, "high": high, "meaning": meaning})


@dataclass(kw_only=True)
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
    hook_lessons: int = _setting(3, 0, 20, "Lessons that one prompt or edit brings in full.")
    trigger_timeout: float = _setting(
        0.25, 0.01, 10, "Seconds that one trigger may take on one file before it is cut off."
    )
    max_runs: int = _setting(
        200, 1, 100_000, "Runs that are kept, besides those cited as evidence."
    )
    hooks: bool = _setting(True, 0, 1, "Whether the client hooks speak in this project.")
    receipt: bool = _setting(True, 0, 1, "Whether you are told which checks ran after a turn.")
    #: Names the keys of the file that this release does not know, and ignored.
    warning: str | None = field(default=None, compare=False)


#: Every setting by name, in the order of the documentation.
SETTINGS = {
    each.name: Setting(each.name, each.default, **each.metadata)
    for each in fields(Settings)
    if each.metadata
}


def load_settings(path: Path) -> Settings:
    """A bad value is an error. An unknown key is only a warning: a newer release may know it."""
    if not path.exists():
        return Settings()
    # Imported late, because most projects have no settings file.
    import tomllib

    try:
        values = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise LddError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    known = {
        name: _checked(SETTINGS[name], v, path) for name, v in values.items() if name in SETTINGS
    }
    unknown = [name for name in values if name not in SETTINGS]
    settings = Settings(warning=_unknown_keys(path, unknown) if unknown else None, **known)
    if settings.reject_threshold > settings.commit_threshold:
        raise LddError(f"{path}: reject_threshold is above commit_threshold. Lower it.")
    return settings


def _checked(setting: Setting, value: Any, path: Path) -> Any:
    kind, low, high = type(setting.default), setting.low, setting.high
    fits = type(value) is kind or (kind is float and type(value) is int)
    if fits and low <= value <= high:
        return kind(value)
    number = f"a {'whole ' if kind is int else ''}number from {low:,} to {high:,}"
    wanted = "true or false" if kind is bool else number
    raise LddError(f"{path}: {setting.name} is {value!r}. Set it to {wanted}.")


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


@dataclass(frozen=True)
class Endpoint:
    """A model that the user named, by flag or environment and never by a project's file."""

    model: str
    base_url: str | None = None
    #: It must never reach a log.
    api_key: str | None = field(default=None, repr=False)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
