"""flowjury detect"""

import sys
from contextlib import ExitStack
from pathlib import Path

from flowjury.cli.options import Inputs, Judging
from flowjury.cli.terminal import progress, say
from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.detection.incident import Severity

_DEFAULTS = Judging()


def detect(
    inputs: Inputs,
    /,
    *,
    options: Judging = _DEFAULTS,
    fail_on: Severity | None = None,
    since: str | None = None,
    until: str | None = None,
    report: Path | None = None,
    store: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Say which hosts look compromised, and why.

    ```
    flowjury detect conn.log
    flowjury detect capture.pcap --report incidents.html
    flowjury detect /opt/zeek/logs/2024-04-19 --home 192.0.2.0/24 --rules site.toml
    zcat conn.*.gz | flowjury detect - --format jsonl --fail-on high
    ```

    Parameters
    ----------
    inputs
        Flow logs, packet captures or folders of them, or - for standard input.
    fail_on
        Exit with status 1 if any incident is at least this severe.
    since
        Judge only flows that start at or after this time, such as 2024-04-19T08:00 (UTC).
    until
        Judge only flows that start before this time.
    report
        Also write one self-contained HTML page.
    store
        Also keep the incidents in this SQLite file, for `flowjury serve`.
    workers
        Share the work among this many local Dask workers.
    scheduler
        Share the work on the Dask cluster at this address.
    """
    from flowjury.api import detect as api
    from flowjury.api.calls import refuse_overwriting, refuse_replacing_data
    from flowjury.outputs.incidents import write_incidents

    if report:
        refuse_overwriting(report, [*inputs, options.rules, options.model, options.baseline, store])
        refuse_replacing_data(report, "report")
    tally = Tally()
    with ExitStack() as stack:
        # Both are opened first, so that a bad path is refused before the long work.
        page = stack.enter_context(atomic_write(report)) if report else None
        if store:
            from flowjury.store.database import Store
            from flowjury.store.runs import record_run

            database = stack.enter_context(Store(store))
        with progress("Reading flows", tally):
            found = api.detect(
                inputs,
                home=options.home,
                model=options.model,
                baseline=options.baseline,
                rules=options.rules,
                since=since,
                until=until,
                timezone=options.timezone,
                workers=workers,
                scheduler=scheduler,
                tally=tally,
            )
        if store:
            record_run(database, inputs, found.incidents, tally)
        if page:
            from flowjury.outputs.report import write_report

            shown = [i for i in found if i.at_least(options.min_severity or "low")]
            write_report(shown, found.notes, page)
    write_incidents(
        found.incidents,
        options.format,
        sys.stdout,
        min_severity=options.min_severity,
        explain=options.explain,
    )
    sys.stdout.flush()
    say(found.notes)
    return int(fail_on is not None and any(incident.at_least(fail_on) for incident in found))
