"""Measures the optimality gap of guided search with a tenth of the exhaustive evaluations."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import starmap
from random import Random

from harness import Options, print_table
from spaces import HELD_OUT_SPACES, TUNING_SPACES, plan_from_arguments, select_spaces

from estimator.exploration.explorer import ExplorationPlan
from estimator.exploration.request import SearchBudget
from estimator.exploration.results import DesignTemplate, Goal, Point, get_objective_value
from estimator.exploration.search.dispatcher import Dispatcher
from estimator.exploration.search.evaluation import PointOutcome, evaluate_point
from estimator.exploration.search.objectives import (
    MetricsByPoint,
    compute_bound_ratio,
    rank_points,
)
from estimator.exploration.search.strategies import DesignSearch

SEED_COUNT = 20
TOLERANCE = 0.02


class ReplayDispatcher(Dispatcher):
    """Evaluates the whole space once, and replays the outcomes for every seed."""

    def __init__(self, exploration_plan: ExplorationPlan) -> None:
        super().__init__(ExitStack(), 1, None, exploration_plan.cache)
        self.outcomes = {
            point: evaluate_point(exploration_plan.template, point, exploration_plan.cache)
            for point in exploration_plan.space.iterate_points()
        }

    def evaluate_points(
        self, template: DesignTemplate, points: Iterable[Point], point_count: float
    ) -> Iterator[PointOutcome]:
        return (self.outcomes[point] for point in points)


def find_best_cost(goal: Goal, metrics_by_point: MetricsByPoint) -> float:
    best = metrics_by_point[rank_points(goal, metrics_by_point)[0]]
    return get_objective_value(goal, best) if compute_bound_ratio(goal, best) <= 1 else float("inf")


def collect_metrics(outcomes: Iterable[PointOutcome]) -> MetricsByPoint:
    return {outcome.point: outcome.metrics for outcome in outcomes if outcome.metrics}


def search_guided(
    exploration_plan: ExplorationPlan, dispatcher: ReplayDispatcher, budget: SearchBudget
) -> MetricsByPoint:
    search = DesignSearch(
        exploration_plan.template,
        exploration_plan.space,
        exploration_plan.request.goal,
        budget,
        dispatcher,
    )
    search.run_search([exploration_plan.start_point])
    return search.metrics_by_point


def search_randomly(
    exploration_plan: ExplorationPlan, dispatcher: ReplayDispatcher, budget: SearchBudget
) -> MetricsByPoint:
    """Return the metrics of a uniform random sample, as a baseline for the guided search."""
    return collect_metrics(
        Random(budget.seed).sample([*dispatcher.outcomes.values()], budget.evaluations)
    )


def compute_optimality_gaps(
    exploration_plan: ExplorationPlan,
    dispatcher: ReplayDispatcher,
    method: Callable[[ExplorationPlan, ReplayDispatcher, SearchBudget], MetricsByPoint],
) -> list[float]:
    goal = exploration_plan.request.goal
    best = find_best_cost(goal, collect_metrics(dispatcher.outcomes.values()))
    budgets = [
        SearchBudget(len(dispatcher.outcomes) // 10, seed=seed) for seed in range(SEED_COUNT)
    ]
    return [
        find_best_cost(goal, method(exploration_plan, dispatcher, budget)) / best - 1
        for budget in budgets
    ]


def measure_space(name: str, arguments: list[str]) -> list[object]:
    exploration_plan = plan_from_arguments(arguments)
    dispatcher = ReplayDispatcher(exploration_plan)
    guided_gaps, random_gaps = (
        compute_optimality_gaps(exploration_plan, dispatcher, method)
        for method in (search_guided, search_randomly)
    )
    hits, random_hits = (
        sum(gap <= TOLERANCE for gap in gaps) for gaps in (guided_gaps, random_gaps)
    )
    tuned = "yes" if name in TUNING_SPACES else "no"
    point_count = len(dispatcher.outcomes)
    return [name, tuned, f"{point_count:,}", hits, f"{max(guided_gaps):.1%}", random_hits]


def run_benchmark(options: Options) -> None:
    print_table(
        f"Space | Tuned on | Points: | Seeds within {TOLERANCE:.0%}: | Worst gap: | Random search:",
        starmap(measure_space, select_spaces(TUNING_SPACES | HELD_OUT_SPACES, options.checkouts)),
    )
