"""From a host's findings to the few incidents that are worth reading, each with its severity."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from flowjury.activity.grouping import Indices
from flowjury.detection.behaviour import HIGH, LOW, MEDIUM, Behaviour, Row
from flowjury.detection.incident import Severity

MOST_PER_HOST = 5
AGREEMENT = 1.0  # points for another kind of evidence on the same channels, up to twice
CORROBORATION = 1.0  # points when the host also does something else that is medium by itself
# Points when the bundled jury votes for attack. On captures left out of its training it finds no
# host that the behaviours miss, so it ranks incidents and never makes a low one medium.
JURY = 0.5
FAINT = 2.3  # below this a finding is as likely ordinary on an infected host as on any other
STRONG = 4.0  # what a case needs of its own before the rest can make it high
FAMILIAR = 2.0  # points off for channels that the baseline knows
_JUST_UNDER = 0.1


@dataclass
class Finding:
    behaviour: Behaviour
    row: Row  # as the behaviour gave it
    key: tuple[object, ...]  # with host and kind, names the incident
    ids: Indices  # its channels, busiest first
    points: float
    inbound: bool
    one_peer: bool  # all its channels share it
    one_port: bool
    votes: dict[str, float] = field(default_factory=dict)  # of the bundled jury
    convicted: bool = False  # by that jury
    familiar: bool = False
    ceiling: float = float("inf")


@dataclass
class Case:
    """A finding, the others that it explains, and the points that they come to together."""

    lead: Finding
    agreeing: list[Finding] = field(default_factory=list)  # on the same channels
    further: list[Finding] = field(default_factory=list)  # past the host's limit
    corroborated: bool = False

    @cached_property
    def own_points(self) -> float:
        """Ask only once every agreeing finding has joined."""
        found = [self.lead, *self.agreeing]
        kinds = {"failures" if f.behaviour.of_failures else f.behaviour.kind for f in found}
        return max(map(_own_points, found)) + AGREEMENT * min(len(kinds) - 1, 2)

    @property
    def points(self) -> float:
        points = self.own_points + CORROBORATION * self.corroborated
        if self.lead.convicted and points >= MEDIUM:
            points += JURY
        elif self.lead.convicted and points >= LOW:
            points = max(points, min(points + JURY, MEDIUM - _JUST_UNDER))
        # An infected host still calls its vendor, so company cannot make a middling case high.
        if self.own_points < STRONG:
            points = min(points, HIGH - _JUST_UNDER)
        return min(points, self.lead.ceiling)

    @property
    def severity(self) -> Severity:
        points = self.points
        return "high" if points >= HIGH else "medium" if points >= MEDIUM else "low"

    def serious_findings(self) -> list[Finding]:
        return [self.lead, *self.agreeing, *self.further] if self.points >= MEDIUM else []

    @property
    def score(self) -> float:
        """0.5 at the edge of medium, and about 0.8 at the edge of high."""
        return round(1 / (1 + 2 ** (MEDIUM - self.points)), 4)


def rank(findings: Sequence[Finding]) -> list[Case]:
    """Each host's cases, worst first."""
    owners = np.full(max((finding.ids.max() + 1 for finding in findings), default=0), -1, np.int32)
    by_host = groupby(sorted(findings, key=_host), _host)
    return [case for _, own in by_host for case in _ranked(_cases(own, owners))]


def _host(finding: Finding) -> int:
    return int(finding.row["host"])


def _ranked(cases: list[Case]) -> list[Case]:
    serious = {c.lead.behaviour.kind for c in cases if c.points >= MEDIUM and not c.lead.inbound}
    cases = [case for case in cases if case.points >= LOW]
    for case in cases:
        others = serious - {case.lead.behaviour.kind}
        least = MEDIUM if case.lead.behaviour.everyday else FAINT
        case.corroborated = bool(others) and not case.lead.inbound and case.own_points >= least
    cases.sort(key=lambda case: (-case.points, *_order(case.lead)))
    return _fewest(cases)


def _own_points(finding: Finding) -> float:
    return finding.points - FAMILIAR * finding.familiar


def _order(finding: Finding) -> tuple[object, ...]:
    return -finding.row["flows"], finding.behaviour.kind, str(finding.key)


def _cases(findings: Iterable[Finding], owners: NDArray[np.int32]) -> list[Case]:
    """Let each of a host's findings join the case that already holds most of its channels.

    `owners` has each channel's case, or -1. No two hosts share a channel, so they can share it.
    """
    cases: list[Case] = []
    by_authority = sorted(
        findings, key=lambda f: (f.points < MEDIUM, -f.behaviour.rank, -f.points, *_order(f))
    )
    for finding in by_authority:
        held = owners[finding.ids]
        claims = held[held >= 0]
        # A model flags channels all over a host; it supports the case that has its busiest.
        wide = finding.behaviour.rank == 0 and held[0] >= 0 and not finding.inbound
        if 2 * len(claims) > len(held) or wide:
            cases[claims[0]].agreeing.append(finding)
        else:
            owners[finding.ids[held < 0]] = len(cases)
            cases.append(Case(finding))
    return cases


def _fewest(cases: list[Case]) -> list[Case]:
    """Keep the worst of each kind before a second of any, and attach the rest to what is kept."""
    if len(cases) <= MOST_PER_HOST:
        return cases
    kinds = [case.lead.behaviour.kind for case in cases]
    turns = sorted(
        range(len(cases)),
        key=lambda place: (cases[place].points < MEDIUM, kinds.index(kinds[place]) < place),
    )
    kept = sorted(turns[:MOST_PER_HOST])
    homes = {kinds[place]: place for place in reversed(kept)}
    for place in sorted(turns[MOST_PER_HOST:]):
        cases[homes.get(kinds[place], kept[0])].further.append(cases[place].lead)
    return [cases[place] for place in kept]
