"""Take a model apart, down to sums of trees, linear terms, and parts that stay a black box.

Weighted sums of the first two are exact. Any other function of them makes a compiled game.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.agnostic.black_box import BlackBoxGame
from sklshap._explain.agnostic.game import Game
from sklshap._explain.agnostic.solver import Source
from sklshap._explain.checked import CheckedSolver, rows_to_check, spaced_rows
from sklshap._explain.linear import LinearSolver
from sklshap._explain.sums import SumSolver
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._libraries.formula import Formula, Part
from sklshap._models.outputs import Output, StandIn, part_output
from sklshap._models.wrappers import transform, unwrap
from sklshap._tables import Table, take_rows
from sklshap._types import Model

_UNIT = 2.0**30
"""The size of the probe that finds a sum's weights, so that its constant does not round them."""


@dataclass(frozen=True, eq=False)
class _Node:
    """One part of a model: read by a solver, made of others by a formula, or else a black box."""

    part: Part
    outputs: np.ndarray
    """On a few background rows."""
    solver: CheckedSolver | None = None
    formula: Formula | None = None
    children: list["_Node"] = field(default_factory=list)

    def leaves(self) -> Iterator["_Node"]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()

    def combine(self, margins: Iterator[np.ndarray]) -> np.ndarray:
        """Return the output, given that of each leaf."""
        if self.formula is None:
            return next(margins)
        return self.formula.combine(*[child.combine(margins) for child in self.children])

    def as_sum(self) -> tuple[list[tuple["_Node", np.ndarray]], np.ndarray]:
        """Return terms that are no sums, each with its matrix of weights, and a constant."""
        width = self.outputs.shape[1]
        if self.formula is None or not self.formula.is_affine:
            return [(self, np.eye(width))], np.zeros(width)
        ends = np.cumsum([child.outputs.shape[1] for child in self.children])
        probes = np.split(_UNIT * np.eye(ends[-1] + 1, ends[-1]), ends[:-1], axis=1)
        found = self.formula.combine(*probes)
        terms, constant = [], found[-1]
        weights = np.split((found[:-1] - constant) / _UNIT, ends[:-1])
        for child, outer in zip(self.children, weights, strict=True):
            inner, shift = child.as_sum()
            terms += [(node, mixing @ outer) for node, mixing in inner]
            constant = constant + shift @ outer
        return terms, constant


@dataclass(frozen=True, eq=False)
class _Rest(StandIn):
    """The terms of a sum that are not exact, as a function."""

    parts: list[Part]
    mixing: np.ndarray

    def __call__(self, X: Table) -> np.ndarray:
        return np.hstack([part_output(part, X) for part in self.parts]) @ self.mixing


class Structure:
    """A model as far as it can be read, checked against its own output."""

    def __init__(
        self, steps: list[Model], final: Model, background: Table, n_jobs: int | None
    ) -> None:
        self._steps, self._final, self._n_jobs = steps, final, n_jobs
        self._background = background
        self._refusals: dict[type, NotApplicableError] = {}
        """For each kind of solver, why the first part that it could not read is none of its."""
        self._root = root = self._expand(Part(final))
        own = part_output(Part(final), self._sample) if root.formula else root.outputs
        self._spread = np.ptp(own)
        if root.formula and (root.outputs.shape != own.shape or self._gap(root.outputs, own)):
            self._root = _Node(Part(final), own)  # A link that we do not know.
        terms, constant = self._root.as_sum()
        self._exact = SumSolver([(n.solver, mixing) for n, mixing in terms if n.solver], constant)
        self._rest = [(node, mixing) for node, mixing in terms if not node.solver]

    def exact(self, kind: type[CheckedSolver]) -> CheckedSolver | SumSolver:
        """Return the model as a sum of trees, linear terms included, or of linear terms alone."""
        has_trees = any(isinstance(solver, TreeSolver) for solver, _ in self._exact.terms)
        if self._rest or has_trees != (kind is TreeSolver):
            name = "trees" if kind is TreeSolver else "linear terms"
            subject = "that output" if isinstance(self._final, Output) else "it"
            fallback = NotApplicableError(f"{subject} is not a sum of {name}")
            raise self._refusals.get(kind, fallback)
        return self._root.solver or replace(self._exact, verify=self._verify)

    def source(self, is_whole: bool) -> Source:
        """Leave to a game what is not exact or, as a loss needs, the whole model."""
        if is_whole or not self._rest or not self._exact.terms:
            return Source(_compiled([self._root], self._root.combine), None, self._verify, False)
        nodes, mixings = zip(*self._rest, strict=True)
        with suppress(NotApplicableError):

            def combine(margins: Iterator[np.ndarray]) -> np.ndarray:
                return np.hstack([node.combine(margins) for node in nodes]) @ np.vstack(mixings)

            return Source(_compiled(list(nodes), combine), self._exact, self._verify, False)

        model = self._final.model if isinstance(self._final, Output) else self._final
        rest = _Rest(model, [node.part for node in nodes], np.vstack(mixings))
        return Source(partial(BlackBoxGame, self._steps, rest), self._exact, self._verify)

    @cached_property
    def _sample(self) -> Table:
        return transform(self._steps, take_rows(self._background, spaced_rows(self._background)))

    def _expand(self, part: Part) -> _Node:
        inner, final = unwrap(part.model)
        steps = (*part.steps, *inner)
        is_raw = part.method in ("raw", library_of(final).raw_method(final))
        is_raw &= not isinstance(final, Output)
        given = [*self._steps, *steps], final, self._background
        solver = self._read(TreeSolver, *given, self._n_jobs) if is_raw else None
        # A formula comes before coefficients, which on a few rows may hide a link.
        if not solver and (formula := _formula(final, part.method)):
            children = [self._expand(p._replace(steps=(*steps, *p.steps))) for p in formula.parts]
            outputs = formula.combine(*[child.outputs for child in children])
            return _Node(part, outputs, None, formula, children)
        if is_raw and (solver := solver or self._read(LinearSolver, *given)):
            return _Node(part, solver.sample_outputs, solver)
        return _Node(part, part_output(part, self._sample))

    def _read(self, kind: type[CheckedSolver], *given: Any) -> CheckedSolver | None:
        try:
            return kind(*given)
        except MisreadError:
            raise
        except NotApplicableError as error:
            self._refusals.setdefault(kind, error)
            return None

    def _verify(self, X: Table, outputs: np.ndarray) -> None:
        checked = rows_to_check(X)
        expected = part_output(Part(self._final, "raw", tuple(self._steps)), take_rows(X, checked))
        if expected.shape[1] != outputs.shape[1]:
            raise MisreadError(f"it has {expected.shape[1]} outputs, not {outputs.shape[1]}")
        if gap := self._gap(outputs[checked], expected):
            raise MisreadError(f"the copy read from it misses its output by up to {gap:.3g}")

    def _gap(self, found: np.ndarray, expected: np.ndarray) -> float:
        """Return the widest gap, unless a link's single precision explains it."""
        slack = 1e-4 * self._spread + 1e-5 * np.abs(expected).max()
        gap = float(np.abs(found - expected).max())
        return 0.0 if gap <= slack else gap


def _formula(model: Model, method: str) -> Formula | None:
    if isinstance(model, Output):
        return model.formula()
    library = library_of(model)
    try:
        return None if library.overridden(model) else library.formula(model, method)
    except (AttributeError, KeyError, IndexError) as error:
        # Formulas rely on details that a new release of the library is free to change.
        raise MisreadError(f"its parts could not be read ({error!r})") from error


def _compiled(
    nodes: list[_Node], combine: Callable[[Iterator[np.ndarray]], np.ndarray]
) -> Callable[..., Game]:
    leaves = [leaf for node in nodes for leaf in node.leaves()]
    if unread := [leaf.part.model for leaf in leaves if leaf.solver is None]:
        name = type(unwrap(unread[0])[1]).__name__
        raise NotApplicableError(f"{name} is no function of sums of trees and linear terms")
    from sklshap._explain.compiled.game import CompiledGame  # Imports numba, which is slow.

    solvers = [leaf.solver for leaf in leaves if leaf.solver]
    return partial(CompiledGame, solvers, lambda margins: combine(iter(margins)))
