"""Column names that the trial's tables have in common."""

PLOT_KEY = ["treatment", "block", "plot"]
PLOT_DATE_KEY = [*PLOT_KEY, "date", "day"]
UNIT_KEY = ["file", "leaf"]  # a photo, or one of its leaves or cells

# The column of each metric, followed by the bounds of its measurement interval.
METRIC_COLUMNS = {
    "audpc": ["audpc", "audpc_low", "audpc_high"],
    "audps": ["audps", "audps_low", "audps_high"],
    "severity": ["severity_percent", "severity_low", "severity_high"],
    "incidence": ["incidence_percent", "incidence_low", "incidence_high"],
}
SEVERITY_COLUMNS = METRIC_COLUMNS["severity"]
INCIDENCE_COLUMNS = METRIC_COLUMNS["incidence"]
# The suffixes of a metric's columns in the tables of treatment means.
STATISTICS = ("low", "high", "sampling_low", "sampling_high", "se", "group", "control_percent")
CONTROL_COLUMNS = ["control_percent", "control_low", "control_high"]


def get_value_column(metric: str) -> str:
    """Return the column that has the point estimate of `metric`."""
    return METRIC_COLUMNS[metric][0]
