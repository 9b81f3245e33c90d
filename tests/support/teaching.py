"""Synthetic leaves for teaching that a lesion's yellow halo is not disease."""

from leafscout import measure_severity
from leafscout.demo.synthetic_leaves import LeafStyle, draw_leaf

HALO_STYLE = LeafStyle(chlorosis_fraction=0.6, spot_scale=0.04)


def draw_test_leaf():
    """Return a leaf that no test teaches from. It is 12% necrotic and 30% affected."""
    return draw_leaf(30, style=HALO_STYLE, width=480, seed=9)


def measure_test_leaf(profile, **options):
    """Return the severity of `draw_test_leaf`."""
    result = measure_severity(draw_test_leaf().rgb, profile=profile, **options)
    return result.photos["severity_percent"][0]
