"""Which hours to forget.

Hours are counted as they fill, and their dates are never compared. So a row from 2099 is one more
hour with one flow, and a sensor whose clock jumps costs one hour, not all of them.
"""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

FULL_FLOWS = 10  # from which an hour counts as an hour of traffic
_LAST_HOUR = 8000 * 8760  # that a datetime can hold, roughly


class Calendar:
    def __init__(self, retain_hours: int, state: Mapping[str, Any] | None = None) -> None:
        self.retain_hours = retain_hours
        # Flows by hour, in the order in which the hours became full or, until then, last grew.
        self._flows: dict[int, int] = dict(state["hours"]) if state else {}
        self._horizon: int | None = state["horizon"] if state else None

    @property
    def state(self) -> dict[str, Any]:
        return {"hours": list(self._flows.items()), "horizon": self._horizon}

    @property
    def horizon(self) -> datetime | None:
        """Flows from before this have been forgotten."""
        if self._horizon is None:
            return None
        return datetime.fromtimestamp(3600 * min(max(self._horizon, 0), _LAST_HOUR), UTC)

    @property
    def is_empty(self) -> bool:
        return not self._flows

    @property
    def excess(self) -> int:
        """Full hours beyond those to retain and the one that is filling."""
        return len(self._full()) - self.retain_hours - 1

    def enter(self, flows_by_hour: Mapping[int, int]) -> None:
        for hour, flows in flows_by_hour.items():
            before = self._flows.get(hour, 0)
            if before < FULL_FLOWS:
                self._flows.pop(hour, None)
            self._flows[hour] = before + flows

    def overdue(self, *, crowded: bool = False) -> list[int]:
        """The hours to forget: if memory is `crowded`, at least one, unless it is the last."""
        full = self._full()
        count = max(self.excess, crowded and len(full) > 1)
        hours = list(self._flows)
        return hours[: hours.index(full[count - 1]) + 1] if count else []

    def forget(self, hours: Collection[int]) -> None:
        if full := set(self._full()).intersection(hours):
            self._horizon = max(full) + 1
        for hour in hours:
            del self._flows[hour]

    def _full(self) -> list[int]:
        return [hour for hour, flows in self._flows.items() if flows >= FULL_FLOWS]
