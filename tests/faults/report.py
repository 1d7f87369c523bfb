"""What a run prints."""

from collections import Counter, defaultdict
from statistics import median

from tests.faults.run import Result

SHOWN_PER_RULE = 3


def summary(results: list[Result]) -> str:
    episodes = [episode for result in results for episode in result.episodes]
    waits = defaultdict(list)
    for episode in episodes:
        for name in episode.names:
            waits[name].append(episode.fresh_at - episode.ended_at)
    overlapping = sum(len(each.names) for each in episodes if each.names[1:])
    lines = [
        "| Fault | Times | Fresh again, median s | Longest s |",
        "|---|--:|--:|--:|",
        *(
            f"| {name} | {len(seconds)} | {median(seconds):.1f} | {max(seconds):.1f} |"
            for name, seconds in sorted(waits.items())
        ),
        "",
        f"Faults: {sum(map(len, waits.values())):,}, of which {overlapping:,} overlapped another",
        f"Sent: {_totals(result.counts for result in results)}",
        f"Played for prizes: {_totals(result.prizes for result in results)}",
        f"Answers checked: {_totals(result.answers for result in results)}",
        f"Reads that were owed an answer: {_totals(result.owed_reads for result in results)}",
        f"Refused or unanswered: {_totals(result.refusals for result in results)}",
    ]
    return "\n".join(lines)


def evidence(results: list[Result]) -> str:
    """The first few violations of each rule, with the faults that came before each."""
    by_rule = defaultdict(list)
    for result in results:
        for violation in sorted(result.violations, key=lambda each: each.at):
            by_rule[violation.rule].append((result, violation))
    lines = []
    for rule, found in by_rule.items():
        lines.append(f"\n{rule.upper()}: {len(found):,}")
        causes = Counter(_cause(*each) for each in found)
        lines += [f"  {times:,} {cause}" for cause, times in causes.most_common(10)]
        for result, violation in found[:SHOWN_PER_RULE]:
            lines.append(f"  - {result.name}, at {violation.at:.3f}: {violation.evidence}")
    return "\n".join(lines)


def _cause(result, violation):
    before = [each for each in result.episodes if each.began_at <= violation.at]
    if not before or violation.at > before[-1].fresh_at + 1:
        return f"in {result.name}, outside any finished episode"
    return f"in {result.name}, episode {len(before)}: {' + '.join(before[-1].names)}"


def _totals(counters):
    total = sum(counters, Counter())
    return "; ".join(f"{name}: {count:,}" for name, count in sorted(total.items())) or "none"
