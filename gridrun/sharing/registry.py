"""The rules, in the order that they are tried on a step."""

from functools import cache

from gridrun.sharing.rule import Rule
from gridrun.sharing.rules.binned import Binned
from gridrun.sharing.rules.branches import Branches
from gridrun.sharing.rules.components import Components
from gridrun.sharing.rules.feature_scores import FeatureScores
from gridrun.sharing.rules.forest import Forest
from gridrun.sharing.rules.gram import Gram
from gridrun.sharing.rules.kernels import Kernels
from gridrun.sharing.rules.ladder import Ladder
from gridrun.sharing.rules.neighbors import Neighbors
from gridrun.sharing.rules.text import Text
from gridrun.sharing.rules.tree import Tree

RULES: tuple[Rule, ...] = (
    Tree(),
    Forest(),
    Binned(),
    Ladder(),
    Branches(),
    Components(),
    FeatureScores(),
    Gram(),
    Kernels(),
    Neighbors(),
    Text(),
)


@cache
def rules_for(class_name: str) -> list[Rule]:
    return [rule for rule in RULES if class_name in rule.classes]
