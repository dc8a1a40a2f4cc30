"""What a driver should change, and how many points the change would gain.

Halving a pattern that makes up `share` of the risk multiplies the risk index by 1 - share / 2.
Equation 10 then gives the new score, with the baseline held constant.
"""

from dataclasses import dataclass

from gg_pipeline.reports.formatting import format_count, format_percent
from gg_pipeline.reports.labels import ADVICE
from gg_pipeline.reports.rendering import Record
from gg_pipeline.risk.risk_index import compute_performance_score
from gg_pipeline.visualization.theme import PATTERN_STYLES

_MAX_SCORE = 100


@dataclass(frozen=True)
class Tip:
    """One piece of advice. `gain_points` is 0 if it gains nothing."""

    action: str
    explanation: str
    gain_points: int = 0


def build_tips(scores_row: Record) -> list[Tip]:
    """Return the advice for a row of `scores`. A pattern is named only if `main_pattern` is set.

    The gains apply to the score that the page leads with: the recent one, if there is one.
    """
    score = scores_row["recent_score"] or scores_row["score"]
    if round(score) >= _MAX_SCORE:
        return [Tip("Keep it up", "The score is at the top: there are no points to gain.")]
    effect, gain_points = _describe_halving("every kind of risky manoeuvre", 1, score)
    if (pattern := scores_row["main_pattern"]) is None:
        finding = "The risk is spread evenly: no kind of manoeuvre stands out from calm drivers'."
        return [Tip("Ease off all round", f"{finding} {effect}", gain_points)]
    share = scores_row["main_pattern_share"]
    finding = (
        f"{PATTERN_STYLES[pattern].name} makes up {format_percent(share)} of this driver's risk, "
        f"against {format_percent(scores_row['baseline_pattern_share'])} for calm drivers."
    )
    pattern_effect, pattern_gain_points = _describe_halving("it", share, score)
    tips = [Tip(ADVICE[pattern], f"{finding} {pattern_effect}", pattern_gain_points)]
    if gain_points > pattern_gain_points:
        tips.append(Tip("Then ease off all round", effect, gain_points))
    return tips


def _describe_halving(subject: str, share: float, score: float) -> tuple[str, int]:
    """Return a sentence on halving `share` of the risk, and the gain in rounded points."""
    relative_risk = _MAX_SCORE / score * (1 - share / 2)
    before, after = round(score), round(float(compute_performance_score(relative_risk, 1)))
    if after <= before:
        return f"Halving {subject} would gain less than a point.", 0
    gain = format_count(after - before, "point")
    return f"Halving {subject} would gain {gain}, from {before} to {after}.", after - before
