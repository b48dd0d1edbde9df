"""The choices behind one attack: drawn at random, unless the caller has fixed them."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address
from typing import Any, TypeVar

import numpy as np

from flowjury.core.errors import FlowjuryError
from flowjury.simulation.addressing import Floats, Ints
from flowjury.simulation.site import Scene

Option = TypeVar("Option")


class Plot:
    """Hands out an attack's parameters by name, and keeps them for the truth."""

    def __init__(self, scene: Scene, fixed: Mapping[str, Any], active: Ints, taken: set[int]):
        self.scene, self.rng = scene, scene.rng
        self.parameters: dict[str, Any] = {}
        self._fixed, self._active, self._taken = fixed, active, taken

    def _settle(self, name: str, drawn: Any) -> Any:
        self.parameters[name] = self._fixed.get(name, drawn)
        return self.parameters[name]

    def uniform(self, name: str, low: float, high: float) -> float:
        return self._settle(name, low + (high - low) * self.rng.random())

    def scale(self, name: str, low: float, high: float) -> float:
        """Log-uniform, so that small attacks are as common as large ones. `high` wins a clash."""
        low = min(low, high)
        return self._settle(name, low * (high / low) ** self.rng.random())

    def count(self, name: str, low: float, high: float) -> int:
        return int(self._settle(name, round(self.scale(name, low, high))))

    def choice(self, name: str, options: Sequence[Option]) -> Option:
        return self._settle(name, options[int(self.rng.integers(len(options)))])

    def odd_port(self) -> int:
        return int(self.rng.integers(1025, 49152))

    def _address(self, name: str, drawn: int) -> int:
        return int(IPv4Address(self._settle(name, str(IPv4Address(int(drawn))))))

    def peer(self) -> int:
        """The outside party."""
        return self._address("peer", self.scene.site.internet.strangers(self.rng, 1)[0])

    def hosts(self, count: int, roles: Sequence[str] = ("desktop", "iot")) -> Ints:
        """Hosts for the attack, as far as there are any: first those that are in no other attack,
        have one of the roles, have ordinary traffic and are never switched off."""
        site = self.scene.site
        order = np.lexsort(
            (
                self.rng.random(len(site.addresses)),
                ~site.always_on,
                ~np.isin(site.addresses, self._active),
                ~np.isin(site.roles, roles),
                np.isin(site.addresses, list(self._taken)),
            )
        )
        ranked = site.addresses[order]
        first = self._address("host", ranked[0])
        if first not in ranked:
            raise FlowjuryError(f"{IPv4Address(first)} is not a host of this network")
        chosen = np.append(first, ranked[ranked != first])[:count]
        self._taken.update(chosen.tolist())
        return chosen

    def host(self, roles: Sequence[str] = ("desktop", "iot")) -> int:
        return int(self.hosts(1, roles)[0])

    def begin(self, seconds: float) -> float:
        """When an attack of this length starts, so that it ends within the run."""
        return self.uniform("start", 0, max(self.scene.seconds - seconds, 0) * 0.99)

    def paced(self, count: int, slowest: float, fastest: float) -> Floats:
        """The times of `count` tries at some `rate` a second, hurried if the run is too short."""
        needed = count / (0.95 * self.scene.seconds)
        rate = self.scale("rate", max(slowest, needed), max(fastest, needed))
        return self.begin(count / rate) + (np.arange(count) + self.rng.random(count)) / rate

    def lasting(self, at_least: float) -> tuple[float, float]:
        """The start and length of something that goes on for much of the run."""
        whole = self.scene.seconds
        seconds = self.uniform("seconds", min(max(at_least, 0.25 * whole), whole), whole)
        return self.begin(seconds), seconds

    def sleeps(self, start: float, seconds: float, period: float, jitter: float) -> Floats:
        """The times of a loop that sleeps for `period`, give or take a share `jitter` of it."""
        gaps = period * (1 + jitter * self.rng.uniform(-1, 1, int(1.5 * seconds / period) + 2))
        times = np.cumsum(gaps) - gaps[0]
        return start + times[times < seconds]
