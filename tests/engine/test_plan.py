"""The plan and its handing out, with nothing fitted."""

import random

import pytest

from gridrun.engine.backlog import Backlog
from gridrun.engine.plan import Placement, Task, make_plan


def tasks_of(candidates, folds):
    pairs = [(candidate, fold) for candidate in range(candidates) for fold in range(folds)]
    return [Task(index, *pair) for index, pair in enumerate(pairs)]


def layout(plan, tasks):
    return [[tasks[index][1:] for index in unit.tasks] for unit in plan.units]


def test_tasks_that_share_are_neighbours_and_a_ladder_is_one_unit():
    ladder = Placement(("scale", "ladder"), inseparable=True)
    placements, tasks = [ladder, Placement(("pca",)), Placement(("scale",)), ladder], tasks_of(4, 2)
    plan = make_plan(tasks, placements, in_order=False)
    assert layout(plan, tasks) == [
        unit for f in (0, 1) for unit in ([(2, f)], [(0, f), (3, f)], [(1, f)])
    ]
    assert [unit.bond for unit in plan.units] == [0, 2, 1] * 2


def test_in_order_whole_candidates_come_first():
    tasks = tasks_of(2, 2)
    plan = make_plan(tasks, [Placement(("scale",))] * 2, in_order=True)
    assert layout(plan, tasks) == [[(0, 0)], [(0, 1)], [(1, 0)], [(1, 1)]]


def test_a_second_worker_starts_on_another_fold_and_long_units_go_first():
    tasks = tasks_of(20, 2)
    backlog = Backlog(make_plan(tasks, [Placement(("scale",))] * 20, in_order=False))
    assert [list(backlog.take(slot, 2)) for slot in (0, 1, 0)] == [[0], [20], [1]]
    backlog = Backlog(make_plan(tasks, [Placement()] * 19 + [Placement(weight=50)], in_order=False))
    assert [list(backlog.take(slot, 2)) for slot in (0, 1)] == [[19], [39]]


@pytest.mark.parametrize("seed", range(30))
def test_every_task_is_handed_out_exactly_once(seed):
    chance = random.Random(seed)
    placements = [
        Placement(tuple(chance.choices("ab", k=depth)), depth == 3, weight=chance.uniform(1, 99))
        for depth in chance.choices(range(4), k=12)
    ]
    tasks = chance.sample(tasks_of(12, 5), 40)
    plan, workers, done = make_plan(tasks, placements, seed % 3 == 0), chance.randint(1, 9), []
    backlog = Backlog(plan)
    while backlog.left:
        slot = chance.randrange(workers)
        taken = backlog.take(slot, workers)
        finished = chance.randint(1, len(taken))
        backlog.give_back(slot, taken[finished:])
        for unit in taken[:finished]:
            backlog.observe(unit, chance.expovariate(200))
            done += plan.units[unit].tasks
    assert sorted(done) == sorted(task.index for task in tasks)
