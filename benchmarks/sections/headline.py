"""The eleven workloads against every peer."""

from benchmarks.rows import Section
from benchmarks.searches import search_row
from benchmarks.workloads import WORKLOADS

HEADLINE = Section(
    "headline",
    "All of `fit`, refit included, with defaults and on an empty cache.",
    [search_row(build) for build in WORKLOADS],
    means=("speed-up",),
)
