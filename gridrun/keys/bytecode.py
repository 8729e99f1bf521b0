"""What a code object does and which names it uses, without its lines, file or docstring."""

import dis
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any

from gridrun.keys.digests import digest

Chain = tuple[str, ...]  # `helpers.text.clean` uses the chain ("text", "clean") of `helpers`

_LAYOUT = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}
_GLOBAL_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_CONSTANTS = set(dis.hasconst)
_VARIABLES = {*dis.haslocal, *dis.hasfree}
_FLAGS = 0x3AC  # *args, **kwargs, generator and coroutine; not nesting or docstring


@dataclass(frozen=True)
class Import:
    """An import statement: the variable `target` gets `chain` of the module `bound`."""

    module: str
    level: int
    bound: str
    chain: Chain
    target: str


@dataclass
class Summary:
    """A code object together with those nested in it."""

    digest: str = ""
    globals: defaultdict[str, set[Chain]] = field(default_factory=lambda: defaultdict(set))
    variables: defaultdict[str, set[Chain]] = field(default_factory=lambda: defaultdict(set))
    imports: list[Import] = field(default_factory=list)
    strings: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)


@lru_cache(maxsize=4096)
def summarise(code: CodeType) -> Summary:
    summary = Summary()
    summary.digest = _scan(code, summary)
    return summary


def _scan(code: CodeType, summary: Summary) -> str:
    bytecode = dis.Bytecode(code)
    steps: list[dis.Instruction] = []
    position = {}
    for step in bytecode:
        position[step.offset] = len(steps)
        if step.opname == "STORE_NAME" and step.argval == "__firstlineno__":
            steps.pop()
        elif step.opname not in _LAYOUT:
            steps.append(step)
    cells = {*code.co_cellvars, *code.co_freevars}
    body = []
    argument: Any
    for index, step in enumerate(steps):
        if step.opcode in _JUMPS:
            argument = position[step.argval]
        elif step.opcode in _CONSTANTS:
            argument = _constant(code.co_consts[step.arg or 0], summary)
        else:
            argument = (step.arg, step.argval if isinstance(step.argval, str) else None)
            _note_use(steps, index, summary, cells)
        body.append((step.opname, argument))
    handlers = [
        (position[it.start], position.get(it.end), position[it.target], it.depth, it.lasti)
        for it in bytecode.exception_entries  # type: ignore[attr-defined]
    ]
    summary.names.update(code.co_names)
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return digest((body, handlers, counts, code.co_flags & _FLAGS, code.co_varnames))


def _constant(value: Any, summary: Summary) -> Any:
    if isinstance(value, CodeType):
        return ("code", _scan(value, summary))
    if isinstance(value, tuple):
        return ("tuple", [_constant(item, summary) for item in value])
    if isinstance(value, frozenset):
        return ("set", sorted(digest(_constant(item, summary)) for item in value))
    if isinstance(value, slice):
        return ("slice", repr(value))
    if isinstance(value, str):
        summary.strings.add(value)
    return value


def _note_use(steps: list[dis.Instruction], index: int, summary: Summary, cells: set[str]) -> None:
    step = steps[index]
    if step.opname in _GLOBAL_LOADS:
        summary.globals[step.argval].add(_chain(steps, index + 1))
    elif step.opname == "IMPORT_NAME":
        summary.imports += _imports(steps, index)
    elif step.opcode in _VARIABLES and "LOAD" in step.opname:
        if step.argval in cells and "DEREF" not in step.opname:
            return  # hands the cell to an inner function, whose own uses are noted
        # Python 3.13 fuses two loads, or a store and a load, into one instruction.
        *first, last = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        summary.variables[last].add(_chain(steps, index + 1))
        if first and step.opname.startswith("LOAD"):
            summary.variables[first[0]].add(())


def _chain(steps: list[dis.Instruction], start: int) -> Chain:
    end = start
    while steps[end].opname in _ATTRIBUTES:
        end += 1
    return tuple(step.argval for step in steps[start:end])


def _imports(steps: list[dis.Instruction], index: int) -> list[Import]:
    level, names, module = (step.argval for step in steps[index - 2 : index + 1])
    bound = module if names else module.partition(".")[0]
    found: list[Import] = []
    chain: Chain = ()
    for step in steps[index + 1 :]:
        if step.opname == "IMPORT_FROM":
            chain += (step.argval,)
        elif step.opname.startswith("STORE"):
            target = step.argval[0] if isinstance(step.argval, tuple) else step.argval
            is_variable = step.opcode in _VARIABLES
            found.append(Import(module, level, bound, chain, target if is_variable else ""))
            chain = ()
            if len(found) >= len(names or ()):
                break
    return found
