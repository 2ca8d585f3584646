"""Hypothesis strategies for what calibration learns from."""

from hypothesis import strategies as st

from ldd_mcp.calibration.calibrator import Forecast, Observation

scores = st.floats(0, 1) | st.sampled_from([0.0, 0.4, 0.7, 0.9, 1.0])


@st.composite
def observations(draw):
    steps = draw(st.lists(st.builds(Forecast, scores, st.booleans()), min_size=1, max_size=4))
    failed_step = draw(st.none() | st.integers(1, len(steps)))
    return Observation(tuple(steps), draw(st.booleans()), failed_step, draw(st.booleans()))
