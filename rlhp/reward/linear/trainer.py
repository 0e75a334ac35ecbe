"""Fit a linear reward: lay out its terms, let the answers choose its products, and draw its members."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import ANSWERS, EARLIER, AnswerModel, Habits
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.schedule import Lesson
from rlhp.reward.given import Given
from rlhp.reward.linear import posterior, products
from rlhp.reward.linear.basis import Basis, Steps, inputs_of
from rlhp.reward.linear.factors import Factors
from rlhp.reward.linear.posterior import Block, Evidence, Posterior
from rlhp.reward.linear.predictors import LinearPredictors, in_parts, joined
from rlhp.reward.linear.screening import Labelled
from rlhp.reward.linear.search import Search, Widths
from rlhp.reward.model import Architecture
from rlhp.reward.refitting import RefittingTrainer
from rlhp.reward.trainer import score
from rlhp.system.errors import UsageError


class _Fit(NamedTuple):
    weights: Arrays
    evidence: Evidence
    answers: AnswerModel
    posterior: Posterior


class LinearTrainer(RefittingTrainer):
    """A checkpoint carries its evidence. What of that is `inherited` from another run's labels counts
    in every fit, and then the terms that it was measured in are kept."""

    reads, uses_memory = ("n_initial_epochs", "memory", "terms", "base_reward"), True
    BASIS, FACTORS, SEARCH, POSTERIOR, ANSWERS = Basis, Factors, Search, Posterior, AnswerModel
    # In the deviation that the prior expects of a usual pair's lead.
    HABITS = Habits(noise=0.05, tie=0.05, slips=0.1, false_ties=0.03, guesses=0.15)
    # The prior's chance that a factor reads each kind of input.
    SHARES = {"features": 0.45, "changes": 0.2, "done": 0.1, "terms": 0.3}
    PAST_SHARES = {
        "action": 0.05,
        "last": 0.0,
        "averages": 0.05,
        "highs": 0.01,
        "lows": 0.01,
        "age": 0.005,
        "marks": 0.15,
        "missed": 0.0,
    }
    EARLIER_SLIPS = 0.3
    PASSES = 40  # over the labels, unless --n_initial_epochs says otherwise for a run's first fit
    BASIS_CLIPS, BASIS_STEPS, BASIS_NUMBERS = 1500, 8000, 2 * 10**6
    SCALE_STEPS, SEARCHED_NUMBERS = 20_000, 10**7
    FEWEST_SEARCHED, FEWEST_LEFT_OUT = 20, 120  # labels; fewer could not bear a product out
    KEPT_LABELS = 1000  # in a checkpoint, for a run that loads it without them

    ensemble: LinearPredictors

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if spec.image_shape:
            raise UsageError(
                f"--reward_model {settings.reward_model} reads no images, and {spec.name} has some. "
                "Leave it out, or pick the vectors with --observation_keys."
            )
        Given(spec, settings.terms, settings.base_reward)

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> LinearPredictors:
        return LinearPredictors(spec, architecture.terms, architecture.base_reward)

    def _begin(self, saved: Bundle | None) -> None:
        self._steps = functools.lru_cache(4096)(self._read_steps)
        self._inherited: Evidence | None = None
        self._metrics: dict[str, float] = {}
        self._left_out: dict[tuple[str, str], float] = {}
        self._passes = self.PASSES
        super()._begin(saved)
        self.answers = self.ANSWERS(self.HABITS, is_gaussian=True)
        habits = saved.meta.get("habits", {}) if saved else {}
        self.answers.learned = {name: Habits(**fields) for name, fields in habits.items()}

    def _restore(self, saved: Bundle) -> None:
        super()._restore(saved)
        self._basis, self._metrics = self.ensemble.basis, saved.meta.get("metrics", {})
        self._evidence, self._pairs = Evidence(**saved.group("evidence")), saved.meta["pairs"]
        is_foreign = [not (pair and self.store.pair(pair)) for pair in self._pairs]
        self._inherited = self._evidence.only(is_foreign) if any(is_foreign) else None

    def _read_steps(self, clip_id: int) -> Steps:
        return self.ensemble.read(self.store.clip(clip_id).trajectory.transitions())

    def _typical_clips(self, count: int) -> list[int]:
        return self.store.typical_clips(count)

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        first = self.settings.n_initial_epochs or self.PASSES * self.has_scale
        self._passes = self.PASSES if step else first
        if self.goal != self.store.goal:
            self._inherited = None
        yield from super().fit(lesson, step)

    def _new_weights(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        """The search for products begins with those of the last fit, and drops any that do not hold."""
        if not self._inherited:
            self._basis = self._new_basis(labels, rng)
        known = self._known_products() if self.has_scale else {}
        fit = self._fitted(self._basis, labels, known, rng)
        self.answers.learned, self.answers.unit = fit.answers.learned, fit.answers.unit
        self._evidence = fit.evidence.only(np.s_[: self.KEPT_LABELS])
        pairs = [label.pair_id for label in labels] + [""] * self.KEPT_LABELS
        self._pairs = pairs[: len(self._evidence.answers)]
        self._metrics = self._judge(labels, fit)
        return fit.weights

    def _seeks_products(self) -> bool:
        """If not, a fit only weighs those that it knows."""
        return True

    def _known_products(self) -> Widths:
        arrays = self.ensemble.basis.arrays
        return dict(zip(products.products_in(arrays), arrays["product_widths"].tolist()))

    def weights_for(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        return self._fitted(self._basis, labels, {}, rng).weights

    def _fitted(
        self, basis: Basis, labels: Sequence[Label], known: Widths, rng: np.random.Generator
    ) -> _Fit:
        arrays = (basis if self._inherited else basis.without_products()).arrays
        answers = self.ANSWERS(self.HABITS, is_gaussian=True)
        evidence = self._measured(Basis(arrays), labels).followed_by(self._inherited)
        names = self._labellers(labels, answers) + [""] * (len(evidence.answers) - len(labels))
        edges = arrays["sizes"].sum() + np.cumsum([0, *arrays["product_sizes"]])
        simple, *blocks, _ = np.split(evidence.differences, edges, 1)
        found = self._posterior(Evidence(simple, evidence.answers), names, answers)
        has_inputs = len(arrays["middles"]) or basis.names
        if self._inherited or len(labels) < self.FEWEST_SEARCHED or not has_inputs:
            found.use([Block(x, 0.0, width) for x, width in zip(blocks, arrays["product_widths"])])
            found.improve(self._passes)
        else:
            search = self._search(labels, rng)
            widths = search.run(found, known, self._passes, self._seeks_products())
            arrays = {**arrays, **search.laid_out(widths)}
        members = found.samples(self.architecture.n_preds, rng).astype(np.float32)
        weights = Bundle({}, {"members": members, "recalled": self._recalled(arrays, found.odds)})
        weights.put("basis", arrays)
        whole = np.hstack([simple, *(block.differences for block in found.blocks)])
        return _Fit(weights.arrays, Evidence(whole, evidence.answers), answers, found)

    def _posterior(self, evidence: Evidence, names: list[str], answers: AnswerModel) -> Posterior:
        """The user's terms are trusted only while that predicts the answers better. Otherwise useless
        ones would take up the questions, and mislead the policy until those had refuted them."""

        def under(basis: Basis, model: AnswerModel) -> Posterior:
            sizes, expected, outsized = (basis.arrays[x] for x in ("sizes", "expected", "outsized"))
            return self.POSTERIOR(
                evidence, names, model, sizes, expected, outsized, basis.base_terms
            )

        def fit_of(basis: Basis) -> float:
            trial = under(basis, copy.deepcopy(answers))
            trial.improve(self.PASSES)
            return float(np.log(trial.chances).sum())

        basis = self._basis
        return under(max(basis.trusting(), basis, key=fit_of) if basis.names else basis, answers)

    def _labellers(self, labels: Sequence[Label], answers: AnswerModel) -> list[str]:
        """Answers from before the present lesson count as those of someone else, who starts out less
        trusted. If they agree with the newer ones, they regain their weight; if not, the newer prevail."""
        has_newer = any(label.position >= self.focus for label in labels)
        names = [x.labeller + EARLIER * (has_newer and x.position < self.focus) for x in labels]
        doubted = answers.usual._replace(slips=self.EARLIER_SLIPS)
        answers.learned = {name: doubted for name in names if name.endswith(EARLIER)}
        return names

    def _recalled(self, arrays: Arrays, odds: np.ndarray) -> np.ndarray:
        first = 2 * len(arrays["middles"]) + self.store.spec.action.width + len(self._basis.names)
        read = arrays["products"][np.argsort(-odds)].reshape(-1, 3)[:, [0, 2]] - first
        read = np.maximum(read[read[:, 0] >= 0], -1).tolist()
        return np.array([*dict.fromkeys(map(tuple, read))], int).reshape(-1, 2)

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        ids = {*self._typical_clips(self.BASIS_CLIPS), *labelled_clips(labels)}
        most = min(self.BASIS_STEPS, self.BASIS_NUMBERS // max(1, self.store.spec.vector_size))
        order = rng.permutation(sorted(ids)).tolist()
        ended = [x for x in order[: self.BASIS_CLIPS] if self.store.outline(x).terminates]
        steps = self._some_steps(order, most)
        last_states = np.vstack([steps.after[:0], *(self._steps(x).after[-1] for x in ended)])
        basis = self.BASIS.made_for(steps, last_states, self.store.clip_steps, rng)
        return basis.named(self.ensemble.given.names)

    def _some_steps(self, ids: Sequence[int], most: int) -> Steps:
        """Of the first clips. A whole episode gives only as many as a clip, evenly spread."""
        pieces, count = [], 0
        for steps in map(self._steps, ids):
            pieces.append(steps.at_most(self.store.clip_steps))
            count += len(pieces[-1].ends)
            if count >= most:
                break
        return joined(pieces)

    def _measured(self, basis: Basis, labels: Sequence[Label]) -> Evidence:
        sums = {i: sum(map(basis.summed, in_parts(self._steps(i)))) for i in labelled_clips(labels)}
        rows = [sums[label.left] - sums[label.right] for label in labels]
        size = basis.arrays["sizes"].sum() + basis.arrays["product_sizes"].sum()
        answers = np.array([ANSWERS.index(label.choice) for label in labels], int)
        return Evidence(np.reshape(rows, (-1, size)), answers)

    def _labelled_steps(self, labels: Sequence[Label]) -> tuple[list[Steps], np.ndarray]:
        """Of each clip, and where each label's two are among those, `[labels, 2]`."""
        ids, sides = np.unique([(x.left, x.right) for x in labels], return_inverse=True)
        return [*map(self._steps, ids.tolist())], sides.reshape(-1, 2)

    def _search(self, labels: Sequence[Label], rng: np.random.Generator) -> Search:
        (clips, sides), memory = self._labelled_steps(labels), self.ensemble.memory
        features, done = clips[0].after.shape[1], self.store.spec.action.width
        kinds = dict(zip(self.SHARES, (features, features, done, clips[0].terms.shape[1])))
        kinds.update({name: len(x) for name, x in memory.sections.items()} if memory else {})
        kinds.update({"missed": len(memory.kin)} if memory else {})
        names = np.repeat([*kinds], [*kinds.values()])
        shares = np.array(
            [{**self.SHARES, **self.PAST_SHARES}[name] / kinds[name] for name in names]
        )
        most = math.ceil(self.SEARCHED_NUMBERS / len(names) / len(clips))
        inputs = [inputs_of(steps.at_most(most)) for steps in clips]
        typical = inputs_of(
            self._some_steps(self._typical_clips(self.SCALE_CLIPS)[::-1], most * 100)
        )
        seen = np.concatenate([typical, *inputs])
        kin = memory.kin if memory else np.zeros(0, int)
        factors = self.FACTORS(seen[:: len(seen) // self.BASIS_STEPS + 1], names, kin)
        counts, lengths = np.array([(len(x), len(steps.ends)) for x, steps in zip(inputs, clips)]).T
        labelled = Labelled(np.asfortranarray(np.concatenate(inputs)), counts, lengths, sides)
        is_past, near = np.isin(names, [*self.PAST_SHARES]), memory.neighbours() if memory else kin
        return self.SEARCH(factors, shares, is_past, near, labelled, rng)

    def _judge(self, labels: Sequence[Label], fit: _Fit) -> dict[str, float]:
        """By each answer's chance given the others. That is kinder than cross-validation, since all
        of them chose the products and the widths."""
        if not labels:
            return {}
        own, (means, _) = np.s_[: len(labels)], fit.posterior.leads
        leads = fit.evidence.differences[own] @ fit.posterior.mean / fit.answers.unit
        found = {"loss": -fit.answers.log_likelihoods(labels, leads).mean()}
        found["validation_loss"] = -np.log(fit.posterior.chances[own]).mean()
        right, judged = score(labels, means[own])
        found.update({"validation_accuracy": right / judged} if judged else {})
        self._left_out = {(x.pair_id, x.labeller): mean for x, mean in zip(labels, means)}
        return {f"predictor/{name}": float(value) for name, value in found.items()}

    def unseen_margins(self, labels: Sequence[Label]) -> np.ndarray:
        """Leaving one answer out flatters a few answers, since they also chose the products."""
        if len(self._left_out) < self.FEWEST_LEFT_OUT:
            return super().unseen_margins(labels)
        return np.array([self._left_out.get((x.pair_id, x.labeller), np.nan) for x in labels])

    @property
    def may_settle(self) -> bool:
        """The members share one choice of stages, so they cannot show how doubtful that is."""
        return all(x.other < 0 for x in self.ensemble.recalled)

    def metrics(self) -> dict[str, float]:
        return self._metrics

    def _usual_rewards(self, ensemble: LinearPredictors) -> tuple[np.ndarray, np.ndarray]:
        steps = self._some_steps(self._typical_clips(self.SCALE_CLIPS)[::-1], self.SCALE_STEPS)
        return ensemble.of_steps(steps), steps.ends[:, 0] > 0

    def _knows_an_ending(self, labels: Sequence[Label]) -> bool:
        last = self._basis.arrays["sizes"].sum()
        is_inherited = bool(
            self._inherited and self._inherited.differences[:, last - 2 : last].any()
        )
        return is_inherited or any(self._steps(i).ends.any() for i in labelled_clips(labels))

    def _log_odds(self, leads: np.ndarray) -> np.ndarray:
        return posterior.log_odds(leads)

    def returns_of(self, ids: Sequence[int], ensemble: Any = None) -> np.ndarray:
        of_steps = (ensemble or self.ensemble).of_steps
        return np.transpose([of_steps(self._steps(clip_id)).sum(axis=1) for clip_id in ids])

    def checkpoint(self) -> Bundle:
        checkpoint = super().checkpoint()
        checkpoint.put("evidence", self._evidence._asdict())
        habits = {name: habits._asdict() for name, habits in self.answers.learned.items()}
        checkpoint.meta.update(pairs=self._pairs, habits=habits, metrics=self._metrics)
        return checkpoint
