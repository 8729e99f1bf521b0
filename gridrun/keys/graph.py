"""Merkle digests over a graph with cycles, the same wherever a walk enters it."""

from collections.abc import Callable
from typing import Any

from gridrun.keys.digests import digest

# What a value reaches, beside its digest: ("path", name), ("library", name) and so on.
Fact = tuple[str, Any]


class Node:
    """One object. `own` digests it with a placeholder for each of `edges`, its links in a cycle."""

    __slots__ = ("digest", "done", "edges", "facts", "keep", "low", "own", "value")

    def __init__(self, value: object, position: int, keep: bool = False) -> None:
        self.value = value  # keeps its id from being reused
        self.low = position
        self.keep = keep
        self.edges: list[Node] = []
        self.facts: set[Fact] = set()
        self.own = self.digest = ""
        self.done = False

    def digest_cycle(self) -> str:
        """Number the cycle's members as seen from this one."""
        members, numbers = [self], {self: 0}
        for member in members:
            for target in member.edges:
                if target not in numbers:
                    numbers[target] = len(members)
                    members.append(target)
        return digest(
            [(member.own, [numbers[edge] for edge in member.edges]) for member in members]
        )


class Graph:
    """Finds cycles by Tarjan's algorithm while objects are described, each of them once."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self.current = Node(None, 0)
        self._unfinished: list[Node] = []
        self._passing: list[int] = []

    def link(self, value: Any, describe: Callable[[Any], Any], *, keep: bool) -> Any:
        """Describe a reference to `value`. With `keep`, its digest outlives this walk."""
        parent = self.current
        node = self.nodes.get(id(value)) or self._visit(value, describe, keep)
        if not node.done:
            parent.low = min(parent.low, node.low)
            parent.edges.append(node)
            return ("cycle",)
        parent.facts |= node.facts
        if not node.digest:
            node.digest = node.digest_cycle()
        return (node.digest,)

    def _visit(self, value: Any, describe: Callable[[Any], Any], keep: bool) -> Node:
        parent, position, key = self.current, len(self._unfinished), id(value)
        node = self.current = self.nodes[key] = Node(value, position, keep)
        self._unfinished.append(node)
        node.own = digest(describe(value))
        self.current = parent
        if not node.edges:
            self._unfinished.pop()
            node.done, node.digest = True, node.own
            if not keep:
                self._passing.append(key)
        elif node.low == position:
            members = self._unfinished[position:]
            if not any(member.keep for member in members):
                self._passing += [id(member.value) for member in members]
            for member in members:
                node.facts |= member.facts
                member.facts, member.done = node.facts, True
            del self._unfinished[position:]
        return node

    def end_walk(self) -> set[Fact]:
        """Forget what may change before the next walk and what an error left half done."""
        for key in self._passing:
            del self.nodes[key]
        for node in self._unfinished:
            del self.nodes[id(node.value)]
        facts = self.current.facts
        self._passing, self._unfinished, self.current = [], [], Node(None, 0)
        return facts
