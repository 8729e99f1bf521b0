"""The sections, in the order of the report. A process imports only the one that it runs."""

from importlib import import_module

from benchmarks.rows import Section

MODULES = {
    "headline": "headline",
    "warm": "reuse",
    "widen": "reuse",
    "small": "small",
    "interfaces": "interfaces",
    "random": "sampled",
    "unhelped": "unhelped",
    "tutorials": "tutorials",
    "many": "many",
    "large": "large",
    "size": "size",
    "keys": "keys",
    "results": "results",
    "race": "strategies",
    "bayes": "strategies",
    "budget": "strategies",
    "sweep": "sweep",
    "cluster": "cluster",
}


def load_section(name: str) -> Section:
    section: Section = getattr(import_module(f"{__name__}.{MODULES[name]}"), name.upper())
    return section
