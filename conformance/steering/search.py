"""Looks for cases that take each comparison in a subject's code the other way.

A goal is an outcome that some site has not had. It is pursued from a case that reaches the site. If
a guess loses the way there, the comparison at which it turned off is put right in the same manner.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from conformance.generation.cost import BUDGET
from conformance.generation.stable_random import StableRandom
from conformance.spec.case import Case
from conformance.steering.guesses import Guesser, Sample
from conformance.steering.knobs import Knob, changed, knobs_of, sizes_of, values_of
from conformance.steering.probes import OUTCOMES, Call, Comparison, Outcome, Probe, Prober, work
from conformance.worker.tracing.trace import JUMP, UNKNOWN_OPERATOR

# For each round: how many guesses each open goal gets, and the most work that they may take. A goal
# that needs a large case costs nothing until then, and one that no case meets seldom gets so far.
_ROUNDS = ((3, 2 * BUDGET), (6, 4 * BUDGET), (12, 20 * BUDGET), (12, 200 * BUDGET))
_REPAIRS = 3
# For each site, so many calls are kept as samples, and so many of the cheapest to start from.
_SAMPLES, _STARTS = 24, 6
_VISITS_OF_A_SIZE = 200
# A crash or a hang counts as so many probes.
_FATAL_PRICE = 40
# The keys that one case takes from another together.
_SPLICED = [
    ("groups", "in_channels", "out_channels", "kernel_layout"),
    ("kernel",),
    ("stride", "output_padding"),
    ("dilation",),
    ("padding", "padding_mode"),
    ("input",),
    *((key,) for key in ("batch", "bias", "dtype", "layout", "memory", "activation", "autocast")),
]


# A site, and an outcome of its comparison.
Goal = tuple[str, Outcome]


class _Site:
    """What is known of one place at which the subject compares."""

    def __init__(self) -> None:
        self.operator, self.visits = "", 0
        self.samples: list[Sample] = []
        # The cheapest probes that have reached it.
        self.starts: list[Probe] = []

    @property
    def compares_a_size_with_zero(self) -> bool:
        """Compiled code does not tell `n == 0` from `n < 0`. A number that has not been negative
        in so many calls is taken for a size."""
        is_often = self.operator == UNKNOWN_OPERATOR and self.visits > _VISITS_OF_A_SIZE
        return is_often and all(comparison.right == [0] for _, comparison in self.samples)

    def add(self, probe: Probe, sample: Sample) -> None:
        self.operator = sample[1].operator
        self.visits += 1
        # Late samples are near the case at hand, and tell less than the early, varied ones.
        if len(self.samples) == _SAMPLES:
            del self.samples[_SAMPLES // 2]
        self.samples.append(sample)
        if len(self.starts) < _STARTS or probe.work < self.starts[-1].work:
            self.starts = sorted([*self.starts, probe], key=lambda one: one.work)[:_STARTS]


class Search:
    def __init__(self, prober: Prober, seed: int = 0) -> None:
        self.prober, self.rng = prober, StableRandom(seed)
        # What the probes have cost, in probes of a small case.
        self.spent = 0.0
        # For each branch or line that has run: how often, and on the cheapest case.
        self.hits: Counter[str] = Counter()
        self.witnesses: dict[str, Probe] = {}
        # For each sort of trouble in each place, the first probe that had it.
        self.troubles: dict[tuple[str, str], Probe] = {}
        # The cases that have shown something new.
        self.corpus: list[Case] = []
        self._last_news = 0.0
        self._most_work = _ROUNDS[0][1]
        self._probed: dict[tuple[Any, ...], Probe] = {}
        self._met: set[Goal] = set()
        self._sites: dict[str, _Site] = defaultdict(_Site)

    def probe(self, case: Case, call: Call) -> Probe:
        # A subject that caches by the sizes would not run its code a second time.
        if earlier := self._probed.get((case.conv, case.bias, call)):
            return earlier
        probe = self._probed[case.conv, case.bias, call] = self.prober.probe(case, call)
        is_fatal = probe.trouble in ("crash", "timeout")
        self.spent += 1 + min(probe.work / (4 * BUDGET), _FATAL_PRICE) + _FATAL_PRICE * is_fatal
        if probe.trouble:
            last = probe.compared[-1].site if probe.compared else ""
            self.troubles.setdefault((probe.trouble, last), probe)
        self.hits.update(probe.ran)
        if case.may_be_refused or case.literals or not case.conv.batch:
            return probe
        met, witnessed = len(self._met), len(self.witnesses)
        for name in probe.ran:
            if name not in self.witnesses or probe.work < self.witnesses[name].work:
                self.witnesses[name] = probe
        sizes, sites = values_of(case.conv), set()
        for comparison in probe.compared:
            self._met.add((comparison.site, comparison.outcome))
            if comparison.site not in sites:
                sites.add(comparison.site)
                self._sites[comparison.site].add(probe, (sizes, comparison))
        if len(self._met) > met or len(self.witnesses) > witnessed:
            self.corpus.append(case)
            self._last_news = self.spent
        return probe

    def open_goals(self) -> list[Goal]:
        """Those at the sites that the fewest calls have reached come first."""
        sites = sorted(self._sites.items(), key=lambda s: (s[1].operator == JUMP, s[1].visits))
        goals = ((name, one) for name, site in sites for one in OUTCOMES[site.operator])
        return [
            (name, outcome)
            for name, outcome in goals
            if (name, outcome) not in self._met
            and not self.prober.is_in_loop(name)
            and not (outcome == (-1,) and self._sites[name].compares_a_size_with_zero)
        ]

    def run(self, allowance: int, patience: int) -> None:
        """Ends after `allowance` probes, or `patience` of them in a row with nothing new."""
        end, self._last_news = self.spent + allowance, self.spent
        rounds: Counter[Goal] = Counter()
        tried: Counter[Goal] = Counter()
        while self.spent < min(end, self._last_news + patience):
            goals = [goal for goal in self.open_goals() if rounds[goal] < len(_ROUNDS)]
            if not goals:
                return
            # A goal that no guess has been cheap enough for goes on to its next round at once.
            goal = min(goals, key=tried.__getitem__)
            before = self.spent
            guesses, self._most_work = _ROUNDS[rounds[goal]]
            self._pursue(goal, guesses)
            rounds[goal] += 1
            tried[goal] += self.spent > before

    def _pursue(self, goal: Goal, guesses: int) -> None:
        site, outcome = goal
        starts = self._sites[site].starts
        parent = self.rng.choice(starts)
        for _ in range(guesses):
            kept: list[Knob] = []
            comparison = self.rng.choice([c for c in parent.compared if c.site == site])
            child = self._tried(parent, comparison, outcome, kept)
            for _ in range(_REPAIRS):
                if not child or not (turn := _wrong_turn(parent, child, site)):
                    break
                child = self._tried(child, *turn, kept)
            if goal in self._met:
                return
            if child and _distance(child, site) < _distance(parent, site):
                parent = child
            elif not self.rng.randrange(3):
                is_there = child and _distance(child, site) < float("inf")
                parent = (
                    child
                    if child and is_there and self.rng.randrange(2)
                    else self.rng.choice(starts)
                )

    def _tried(
        self, parent: Probe, comparison: Comparison, wanted: Outcome, kept: list[Knob]
    ) -> Probe | None:
        """Probes the cheaper of two guesses. The knobs that it has turned are added to `kept`."""
        found: list[tuple[Case, list[Knob]]] = []
        samples = [*self._sites[comparison.site].samples, (values_of(parent.case.conv), comparison)]
        for _ in range(6):
            guesser = Guesser(samples, self.rng, kept)
            if comparison.operator == JUMP:
                case = self.mutated(parent.case)
            else:
                try:
                    conv = guesser.guess(parent.case.conv, comparison, wanted)
                except ValueError:
                    continue
                case = self.allowed(parent.case, sizes_of(conv))
            if case and (case.conv, case.bias, parent.call) not in self._probed:
                found.append((case, guesser.turned))
            if len(found) > 1 or (found and work(found[0][0]) < BUDGET):
                break
        if not found:
            return None
        case, turned = min(found, key=lambda one: work(one[0]))
        kept += turned
        return self.probe(case, parent.call)

    def mutated(self, case: Case) -> Case | None:
        """With some keys of a case that has shown something new, or with one knob turned."""
        rng, donor = self.rng, self.rng.choice(self.corpus)
        if rng.randrange(3):
            theirs, share = donor.keys(), rng.choice((0.15, 0.5))
            names = [name for group in _SPLICED if rng.random() < share for name in group]
            fits = (
                donor.conv.rank == case.conv.rank and donor.conv.transposed == case.conv.transposed
            )
            names = (
                names if fits else [n for n in names if n in ("batch", "bias", "dtype", "layout")]
            )
            return self.allowed(case, {name: theirs[name] for name in names if name in theirs})
        knob = rng.choice(knobs_of(case.conv))
        size = knob.of(case.conv)
        value = rng.choice((size + 1, size + 3, 2 * size, size // 2, size + -size % 16, 2, 3))
        try:
            return self.allowed(
                case, sizes_of(knob.turned(case.conv, value, bool(rng.randrange(2))))
            )
        except ValueError:
            return None

    def allowed(self, case: Case, changes: dict[str, Any]) -> Case | None:
        """The case with these keys, if it is in the scope, and near no fault of the framework."""
        runner = self.prober.runner
        new = changed(case, changes)
        new = new and runner.offer.adapted(new)
        is_cheap = new and work(new) <= max(self._most_work, 1.5 * work(case))
        return new if new and is_cheap and runner.may_run_beside(new) else None


def _distance(probe: Probe, site: str) -> float:
    """How far apart the two sides are at a site, each number counting for at most 1."""
    return min((sum(_gaps(c)) for c in probe.compared if c.site == site), default=float("inf"))


def _gaps(comparison: Comparison) -> Iterator[float]:
    for left, right in zip(comparison.left, comparison.right, strict=True):
        left = left % comparison.modulus if comparison.modulus else left
        yield (left != right) * 0.5 + abs(left - right) / (2 * (abs(left) + abs(right)) + 1)


def _wrong_turn(parent: Probe, child: Probe, site: str) -> tuple[Comparison, Outcome] | None:
    """If the child does not reach the site: the last number that it compares with another outcome
    than the parent did on its way there, and that outcome."""
    if any(one.site == site for one in child.compared):
        return None
    way: dict[str, Collection[Outcome]] = defaultdict(list)
    for one in parent.compared:
        if one.site == site:
            break
        way[one.site] = [*way[one.site], one.outcome]
    for one in reversed(child.compared):
        if one.operator != JUMP and one.site in way and one.outcome not in way[one.site]:
            return one, next(iter(way[one.site]))
    return None
