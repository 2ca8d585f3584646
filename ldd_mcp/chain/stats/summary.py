"""The health check in words."""

from collections.abc import Sequence

from ldd_mcp.chain.state import Chain
from ldd_mcp.chain.stats.scorecard import sample
from ldd_mcp.config import Settings
from ldd_mcp.text import Json, pluralize, quoted

_LISTED = 3


def summary(
    cards: Sequence[Json],
    unfinished: Sequence[Json],
    bugs: Sequence[Json],
    *,
    asked: str | None,
    in_use: Sequence[str],
    settings: Settings,
) -> str:
    if cards:
        parts = ["\n".join(_lines(card, settings)) for card in cards]
    elif asked and in_use:
        parts = [f"No chains of type {asked} yet. In use: {', '.join(in_use[:20])}."]
    else:
        parts = ["No chains yet."]
    if bugs:
        lines = [f"- {bug['chain_id']} {bug['bug']}: {quoted(bug['text'])}" for bug in bugs]
        head = "Open bugs (close one with `ldd-mcp cot close CHAIN_ID NUMBER`):"
        parts.append("\n".join([head, *lines]))
    if unfinished:
        lines = [f"- {item['kind']} {item['id']}: {item['title']}" for item in unfinished[:_LISTED]]
        more = ["- and more"] if len(unfinished) > _LISTED else []
        parts.append("\n".join(["Still open:", *lines, *more]))
    return "\n\n".join(parts)


def _lines(card: Json, settings: Settings) -> list[str]:
    head = f"{card['task_type']}: {pluralize(card['chains'], 'chain')}"
    if card["never_closed"]:
        head += f", {card['never_closed']:,} never closed"
    lines = track_record(card) if card["outcomes"] else []
    if card["predictions"]:
        lines.append(
            f"Confidence: {confidence(card)} Brier {card['brier_raw']:.3f} raw, "
            f"{card['brier']:.3f} calibrated."
        )
    if card["drift_warning"]:
        lines.append(drift(card, settings))
    lines += [_gate(agent) for agent in card["agents"][:_LISTED] if agent["verdict"] != "too_few"]
    if steps := sum(card["decisions"].values()):
        decisions = ", ".join(f"{n:,} {name}" for name, n in card["decisions"].items())
        lines.append(f"Steps: {decisions}; {pluralize(card['backtracks'], 'backtrack')}.")
    if rates := sorted(card["step_effectiveness"].items(), key=lambda kv: kv[1]["success_rate"]):
        listed = (
            f"{name} {each['success_rate']:.0%} ({sample(each['n'], each['reported'])})"
            for name, each in rates[:_LISTED]
        )
        lines.append(f"Steps that held: {', '.join(listed)}.")
    if modes := card["common_failure_modes"][:_LISTED]:
        listed = (f"{m['failure_mode']} ({sample(m['count'], m['reported'])})" for m in modes)
        lines.append(f"Failure modes: {', '.join(listed)}.")
    if card["flags"]:
        listed = (f"{name} {count:,}" for name, count in card["flags"].items())
        lines.append(f"Red flags in {pluralize(steps, 'step')}: {', '.join(listed)}.")
    return [head + ".", *(f"- {line}" for line in lines), f"- Advice: {card['advice']}"]


def track_record(card: Json) -> list[str]:
    """What a machine saw, and apart from it what the agent said."""
    verified, reported = card["verified"], card["self_reported"]
    fixed = f", {verified['fixed']:,} shown as fixed" if verified["fixed"] else ""
    lines = [f"Verified by a machine: {_share(verified)}{fixed}."]
    aside = " Confidence is judged without these." if verified["n"] else ""
    return [*lines, f"Self-reported: {_share(reported)}.{aside}"] if reported["n"] else lines


def _share(record: Json) -> str:
    if not record["n"]:
        return "none yet"
    return f"{record['right']:,} of {record['n']:,} right ({record['accuracy']:.0%})"


def confidence(card: Json) -> str:
    """Needs a card with predictions."""
    gap, verdict = card["confidence_gap"], card["verdict"]
    words = {"too_few": "too few outcomes to judge", "calibrated": "calibrated, within chance"}.get(
        verdict, f"{verdict} by {pluralize(round(abs(gap) * 100), 'point')}"
    )
    return (
        f"{words}. The agent expected {card['mean_raw']:.0%} to be right, and "
        f"{abs(card['mean_raw'] - gap):.0%} were (n={card['predictions']:,})."
    )


def drift(card: Json, settings: Settings) -> str:
    """Needs a card whose `drift_warning` is set."""
    fault = (
        f"Predictions missed their outcomes by {card['mae']:.2f} on average, above the "
        f"{settings.drift_mae:g} that sets drift_warning."
    )
    if card["verdict"] != "calibrated":
        return fault
    return f"{fault} That alone is no fault: even an honest 80% misses by 0.32."


def _gate(agent: Json) -> str:
    unchecked, checked = (
        "at no raw score" if raw is None else f"from raw {raw:.2f}"
        for raw in agent["raw_commit_threshold"].values()
    )
    return (
        f"{agent['agent']} commits {unchecked} unchecked, and {checked} with evidence "
        f"({sample(agent['n'], agent['reported'])})."
    )


def advice(card: Json, settings: Settings) -> str:
    """The one thing most worth changing."""
    chains, outcomes, n = card["chains"], card["outcomes"], card["predictions"]
    if card["verdict"] == "overconfident":
        return f"The agent is surer than its results allow (n={n:,}): test each doubt first."
    if chains >= settings.min_outcomes and card["never_closed_share"] > 1 / 3:
        return (
            f"{card['never_closed']:,} of {chains:,} chains have no outcome and teach nothing: "
            "end each with log_outcome."
        )
    if outcomes >= settings.min_outcomes and card["reported_share"] > 1 / 2:
        return (
            f"{card['reported']:,} of {outcomes:,} outcomes rest on the agent's word: "
            "close chains on a run."
        )
    if card["verdict"] == "too_few":
        needed = pluralize(settings.min_outcomes - n, "more outcome")
        return f"Log {needed} before reading much into these figures (n={n})."
    for name, each in card["step_effectiveness"].items():
        if each["n"] >= settings.min_outcomes and each["success_rate"] < settings.commit_threshold:
            return f"Check steps of type {name}: {each['success_rate']:.0%} held (n={each['n']:,})."
    if card["verdict"] == "underconfident":
        return f"Results are better than the scores say (n={n:,}): priors can be bolder."
    return f"Confidence matches results so far (n={n:,}): keep logging outcomes."


def next_move(chain: Chain | None, unfinished: Sequence[Json], bugs: Sequence[Json]) -> str:
    if chain and chain.state == "open":
        return "Go on with log_step, avoiding the rejected theses, or close it with log_outcome."
    if chain and chain.outcome is None:
        return "Close this chain with log_outcome and a lesson."
    if unfinished:
        return "Go on with an open item by its id; cot_health with chain_id shows a chain's steps."
    if bugs:
        return "Tell the user of open_bugs; once one is fixed, call log_outcome with close_bug."
    return "Nothing is open; call prime_antithesis before your next risky step."
