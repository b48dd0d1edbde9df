"""Host-level scores as text."""

from flowjury.core.wording import duration
from flowjury.evaluation.hosts import HostScores, Outcome, Summary
from flowjury.outputs.evaluation import Topic, estimate_text, topics_text


def hosts_text(scores: HostScores) -> str:
    whole = scores.summaries[0]
    infected = [outcome for outcome in whole.captures if outcome.infected]
    clean = [outcome for outcome in whole.captures if not outcome.infected]
    # A behaviour that never spoke has no line.
    spoke = [s for s in scores.summaries if s is whole or s.found or s.false_incidents]
    return topics_text(
        "Medium and high incidents by host, with 95% intervals",
        [
            Topic(
                "Infected captures",
                header=(
                    "capture",
                    "found",
                    "names a malicious peer",
                    "incidents",
                    "detected within",
                ),
                rows=[_infected(outcome) for outcome in infected],
            ),
            Topic(
                "Clean captures",
                header=(
                    "capture",
                    "host-days",
                    "false incidents",
                    "per host-day",
                    "inbound attacks",
                ),
                rows=[_clean(outcome) for outcome in clean],
            ),
            Topic(
                "Each kind of evidence",
                header=(
                    "evidence",
                    "found",
                    "with its peer",
                    "share",
                    "false",
                    "per clean host-day",
                ),
                rows=[_evidence(summary) for summary in spoke],
                text=scores.notes,
            ),
        ],
    )


def _infected(outcome: Outcome) -> list[str | int]:
    delay = outcome.seconds_to_detect
    return [
        outcome.capture,
        outcome.severity or "no",
        "yes" if outcome.names_peer else "no",
        outcome.incidents,
        "-" if delay is None else duration(delay),
    ]


def _clean(outcome: Outcome) -> list[str | int]:
    days, false = outcome.host_days, outcome.false_incidents
    rate = f"{false / days:.2f}" if days else "-"
    return [outcome.capture, f"{days:.2f}", false, rate, outcome.inbound_incidents]


def _evidence(summary: Summary) -> list[str | int]:
    rate = summary.false_per_host_day
    return [
        summary.evidence,
        f"{summary.found} of {summary.infected}",
        summary.named,
        estimate_text(summary.named_share),
        summary.false_incidents,
        f"{rate.value:.2f} ({rate.low:.2f} to {rate.high:.2f})" if rate else "-",
    ]
