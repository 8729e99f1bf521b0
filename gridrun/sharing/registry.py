"""The rules, in the order that they are tried on a step."""

from functools import cache

from gridrun.sharing.rule import Rule
from gridrun.sharing.rules.forest import Forest
from gridrun.sharing.rules.ladder import Ladder
from gridrun.sharing.rules.tree import Tree

RULES: tuple[Rule, ...] = (
    Tree(),
    Forest(),
    Ladder(),
)


@cache
def rules_for(class_name: str) -> list[Rule]:
    return [rule for rule in RULES if class_name in rule.classes]
