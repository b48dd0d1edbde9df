"""flowjury baseline"""

from pathlib import Path

from flowjury.cli.options import Inputs, Output
from flowjury.cli.terminal import progress, say
from flowjury.core.files import atomic_write
from flowjury.core.tally import Tally
from flowjury.core.wording import counted


def baseline(
    inputs: Inputs,
    /,
    *,
    output: Output,
    home: list[str] | None = None,
    rules: Path | None = None,
    timezone: str = "UTC",
) -> None:
    """Learn what is usual for each host. No labels are needed.

    ```
    flowjury baseline /opt/zeek/logs/2024-04-1* -o site.baseline
    flowjury detect conn.log --baseline site.baseline
    ```

    Parameters
    ----------
    inputs
        Flow logs, packet captures or folders of them: a day at least, a week if you have it.
    output
        The file to write.
    home
        A network of yours; repeat for more. The baseline remembers them.
    rules
        A rules file. Incidents are left out of the baseline unless it allows them.
    timezone
        The zone of input times that carry none, such as Europe/Prague.
    """
    from flowjury.api import baseline as api
    from flowjury.api.calls import refuse_overwriting, refuse_replacing_data

    refuse_overwriting(output, [*inputs, rules])
    refuse_replacing_data(output, "baseline")
    tally = Tally()
    with atomic_write(output) as file, progress("Learning", tally):
        learned = api.baseline(inputs, home=home or (), rules=rules, timezone=timezone, tally=tally)
        learned.write(file)
    channels, hosts = counted(len(learned.habits), "channel"), counted(len(learned.hosts), "host")
    say([*tally.lines(), f"Wrote {output}: {channels} of {hosts}."])
