"""The rules, in the order that they are tried on a step."""

from functools import cache

from gridrun.sharing.rule import Rule
from gridrun.sharing.rules.ladder import Ladder

RULES: tuple[Rule, ...] = (Ladder(),)


@cache
def rules_for(class_name: str) -> list[Rule]:
    return [rule for rule in RULES if class_name in rule.classes]
