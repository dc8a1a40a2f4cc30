from gg_pipeline.reports.coaching import build_tips
from gg_pipeline.risk import compute_performance_score, compute_risk_index


def build_row(score, pattern=None, share=None):
    return {
        "score": score,
        "recent_score": None,
        "main_pattern": pattern,
        "main_pattern_share": share,
        "baseline_pattern_share": 0.2,
    }


def test_the_gain_is_what_scoring_half_the_manoeuvres_gives():
    def compute_score(braking_share, cornering_share):
        total = braking_share + cornering_share
        weights = [braking_share / total, cornering_share / total]
        risk_index = compute_risk_index(total, weights, [(0, -0.35), (0.25, 0)])
        return float(compute_performance_score(risk_index, 0.01))

    score = compute_score(0.06, 0.03)
    tips = build_tips(build_row(score, "braking", 0.06 * 0.35 / (0.06 * 0.35 + 0.03 * 0.25)))
    halved = (compute_score(0.03, 0.03), compute_score(0.03, 0.015))
    assert [tip.gain_points for tip in tips] == [round(each) - round(score) for each in halved]


def test_no_gain_passes_100():
    assert [tip.gain_points for tip in build_tips(build_row(96, "braking", 0.7))] == [4]
    assert [tip.gain_points for tip in build_tips(build_row(100, "braking", 0.7))] == [0]


def test_without_a_main_pattern_the_risk_is_called_evenly_spread():
    (tip,) = build_tips(build_row(20))
    assert "spread evenly" in tip.explanation
    assert tip.gain_points == 20
