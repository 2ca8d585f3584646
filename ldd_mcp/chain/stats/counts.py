"""What one chain adds to its task type's scorecard."""

from collections import Counter

from ldd_mcp.chain import learning
from ldd_mcp.chain.state import Chain
from ldd_mcp.chain.stats.scorecard import OF_VERDICTS, UNIT, Tally


def tally(chain: Chain) -> Tally:
    counts: Tally = Counter({("total", "chains"): 1, ("state", chain.state): 1})
    counts["total", "backtracks"] = chain.backtracks
    for step in chain.steps:
        counts["decision", step.decision] += 1
        counts.update(("flag", flag) for flag in step.flags)
    outcome = chain.outcome
    reported = outcome is not None and outcome.verified_by == "reported"
    for mode in failure_modes(chain):
        counts["failure_mode", mode] = 1
    if outcome is None:
        counts["total", "never_closed"] = 1
        return counts
    counts.update(("flag", flag) for flag in outcome.flags)
    if outcome.correct is None:
        return counts
    counts["total", "outcomes"] = 1
    counts["total", "right"] = int(outcome.correct)
    counts["total", "reported"] = int(reported)
    counts["total", "reported_right"] = int(reported and outcome.correct)
    counts["total", "fixed"] = int(outcome.proof == "fixed")
    if outcome.failure_mode and not outcome.correct:
        counts["failure_mode_reported", outcome.failure_mode] = int(reported)
    for step, held in learning.step_results(chain):
        if step.step_type:
            counts["step_n", step.step_type] += 1
            counts["step_held", step.step_type] += held
    if outcome.predicted is not None and outcome.raw is not None:
        error = abs(outcome.predicted - outcome.correct)
        counts["error", "absolute_error"] = round(error * UNIT)
        counts["error", "brier"] = round(error**2 * UNIT)
        counts["error", "brier_raw"] = round((outcome.raw - outcome.correct) ** 2 * UNIT)
        counts["agent_n", chain.agent] = 1
        counts["agent_raw", chain.agent] = round(outcome.raw * UNIT)
        counts["agent_right", chain.agent] = int(outcome.correct)
        counts["agent_steps", chain.agent] = len(chain.tested)
    if reported:
        of_verdicts = {key: n for key, n in counts.items() if key[0] in OF_VERDICTS}
        counts.update({(f"reported_{name}", key): n for (name, key), n in of_verdicts.items()})
    return counts


def failure_modes(chain: Chain) -> set[str]:
    modes = {
        antithesis.failure_mode
        for step in chain.steps
        for antithesis in step.antitheses
        if antithesis.status == "confirmed" and antithesis.failure_mode
    }
    if chain.outcome and chain.outcome.failure_mode and learning.went_wrong(chain):
        modes.add(chain.outcome.failure_mode)
    return modes
