"""The statistics of a report, as they are stored in `report.json`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from math import comb, fsum, sqrt
from statistics import NormalDist, fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from ragsolver.checking.reasons import get_reason_group
from ragsolver.errors import UsageError
from ragsolver.records import Result
from ragsolver.runs.report.series import Series

Statistics = dict[str, Any]

STRATUM_FIELDS = ("split", "area", "level")
_Z = NormalDist().inv_cdf(0.975)
_RESAMPLE_COUNT, _MAX_RESAMPLE_SIZE = 1000, 5000
_MAX_CURVE_POINTS, _MAX_NAMES = 200, 20


class SampleCounts(NamedTuple):
    """The outcome of one problem."""

    samples: int
    successes: int
    is_proved: bool
    """Can be true with no success, if a stage other than the prover found the proof."""


def compute_wilson_interval(successes: float, trials: int) -> Statistics:
    """Return the 95% interval. For a sum of estimates between 0 and 1 it is conservative."""
    if not trials:
        return {"low": 0.0, "high": 1.0}
    radius = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low, high = ((successes + _Z**2 / 2 + sign * radius) / (trials + _Z**2) for sign in (-1, 1))
    return {"low": low if successes else 0.0, "high": high if successes < trials else 1.0}


def estimate_pass_at_k(k: int, samples: int, successes: int) -> float:
    """Return the unbiased estimate. With fewer than `k` samples, return that for all of them."""
    k = min(k, samples)
    return 1 - comb(samples - successes, k) / comb(samples, k)


def compute_mcnemar_p(first_only: int, second_only: int) -> float:
    """Return the p-value of the exact two-sided test."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(first_only, second_only), first_only + second_only, 0.5)))


def estimate_mean(values: Sequence[float]) -> Statistics:
    """Add a bootstrap 95% interval. For many `values`, it is scaled from smaller resamples."""
    array = np.array(values, dtype=float)
    size, mean = min(len(array), _MAX_RESAMPLE_SIZE), float(array.mean())
    means = np.random.default_rng(0).choice(array, (_RESAMPLE_COUNT, size)).mean(axis=1)
    low, high = mean + (np.quantile(means, [0.025, 0.975]) - mean) * sqrt(size / len(array))
    return {"mean": mean, "low": float(low), "high": float(high), "total": float(array.sum())}


def _count_samples(series: Series) -> dict[str, SampleCounts]:
    """An `error` row is a sample that was never finished, and so is not counted."""
    max_prover_samples = max((row.samples or 0 for row in series.rows), default=0)
    counts = {}
    for problem_id, rows in series.rows_by_problem.items():
        samples = successes = 0
        for row in rows:
            if row.samples:
                samples, successes = samples + row.samples, successes + (row.samples_proved or 0)
            elif row.status != "error" and (row.status == "proved" or not max_prover_samples):
                # A problem that was proved before the prover ran is proved at every k.
                weight = max_prover_samples or 1
                samples += weight
                successes += weight if row.status == "proved" else 0
        counts[problem_id] = SampleCounts(samples, successes, problem_id in series.proved_ids)
    return counts


def _compute_rates(counts: Collection[SampleCounts]) -> Statistics:
    problem_count, proved_count = len(counts), sum(item.is_proved for item in counts)
    frequencies = Counter((item.samples, item.successes) for item in counts if item.samples)
    sample_counts = [samples for samples, _ in frequencies] or [1]
    powers = (2**exponent for exponent in range(max(sample_counts).bit_length()))
    estimates, details = {}, {}
    for k in sorted({*powers, min(sample_counts), max(sample_counts)}):
        total = fsum(count * estimate_pass_at_k(k, *pair) for pair, count in frequencies.items())
        estimates[str(k)] = total / (problem_count or 1)
        details[str(k)] = compute_wilson_interval(total, problem_count) | {
            "problems_with_fewer_samples": sum(item.samples < k for item in counts)
        }
    return {
        "proved": proved_count,
        "problems": problem_count,
        "rate": proved_count / (problem_count or 1),
        **compute_wilson_interval(proved_count, problem_count),
        "pass_at": estimates,
        "pass_at_intervals": details,
    }


def _compute_strata(series: Series, counts: dict[str, SampleCounts], field: str) -> Statistics:
    counts_by_label: dict[str, list[SampleCounts]] = defaultdict(list)
    for problem in series.problems.values():
        if label := getattr(problem, field):
            counts_by_label[label].append(counts[problem.id])
    return {label: _compute_rates(group) for label, group in sorted(counts_by_label.items())}


def _count_common_values(rows: Sequence[Result], field: str) -> dict[str, int]:
    counts = Counter(value for row in rows for value in getattr(row, field))
    return dict(counts.most_common(_MAX_NAMES))


def _compute_retrieval_statistics(rows: Sequence[Result]) -> Statistics:
    """Precision is over the proved rows, since only they have a proof term."""
    uses = Counter(
        citation.split(" ", 2)[1]
        for row in rows
        if row.status == "proved"
        for citation in row.citations
        if citation.startswith("M") and " " in citation
    )
    second_searches = Counter(row.second_search for row in rows if row.second_search)
    return {
        "lemmas_retrieved": uses.total(),
        "lemmas_used": uses["used_in_proof"],
        "precision": uses["used_in_proof"] / uses.total() if uses else None,
        "second_searches": second_searches.total(),
        "second_searches_used": second_searches["used"],
    }


def compute_series_statistics(series: Series) -> Statistics:
    rows, counts, manifest = series.rows, _count_samples(series), series.run.manifest
    proved_rows = [row for row in rows if row.status == "proved"]
    min_seconds = {row.id: row.seconds for row in sorted(proved_rows, key=lambda r: -r.seconds)}
    curve = [(seconds, count) for count, seconds in enumerate(sorted(min_seconds.values()), 1)]
    failures = Counter(
        (
            get_reason_group(row.reason, row.message) if row.status == "rejected" else row.status,
            row.reason or row.status,
        )
        for row in rows
        if not series.is_passing(row)
    )
    attempts = Counter(row.attempt for row in proved_rows if row.attempt)
    return {
        **_compute_rates(counts.values()),
        "run": {
            "command": manifest.command,
            "lean": manifest.pins.lean,
            "library": manifest.pins.library,
            "timeout": manifest.options.get("timeout"),
            "memory": manifest.options.get("memory"),
            "is_complete": series.run.is_complete,
        },
        "not_attempted": sum(not own_rows for own_rows in series.rows_by_problem.values()),
        "statuses": dict(Counter(row.status for row in rows).most_common()),
        "by_stage": dict(Counter(row.solved_by for row in proved_rows if row.solved_by)),
        "by_attempt": {str(attempt): count for attempt, count in sorted(attempts.items())},
        **{
            field: _count_common_values(rows, field)
            for field in ("findings", "error_types", "unknown_names", "missed_lemmas")
        },
        "retrieval": _compute_retrieval_statistics(rows),
        "strata": {field: _compute_strata(series, counts, field) for field in STRATUM_FIELDS},
        "costs": {
            field: estimate_mean([getattr(row, field) for row in rows] or [0])
            for field in ("seconds", "llm_calls", "tokens", "cost_usd")
        },
        "failures": [
            {"cause": group, "reason": reason, "rows": count}
            for (group, reason), count in failures.most_common()
        ],
        "solves_by_time": curve[::-1][:: len(curve) // _MAX_CURVE_POINTS + 1][::-1],
        "by_problem": {
            problem.id: {
                "split": problem.split,
                **counts[problem.id]._asdict(),
                "findings": [
                    finding
                    for row in series.rows_by_problem[problem.id]
                    for finding in row.findings
                ],
            }
            for problem in series.problems.values()
        },
    }


def compare_series(all_series: Sequence[Series]) -> list[Statistics]:
    """Test each pair on the problems that both selected, with Bonferroni's correction."""
    comparisons: list[Statistics] = []
    for first, second in combinations(all_series, 2):
        if shared_ids := first.problems.keys() & second.problems.keys():
            first_only = len(shared_ids & (first.proved_ids - second.proved_ids))
            second_only = len(shared_ids & (second.proved_ids - first.proved_ids))
            comparisons.append(
                {
                    "first": first.name,
                    "second": second.name,
                    "shared": len(shared_ids),
                    "first_only": first_only,
                    "second_only": second_only,
                    "p": compute_mcnemar_p(first_only, second_only),
                }
            )
    return [item | {"corrected_p": min(1.0, item["p"] * len(comparisons))} for item in comparisons]


def summarize_repeats(all_series: Sequence[Series]) -> list[Statistics]:
    """Describe how runs of one configuration on the same problems differ, as with other seeds."""
    groups: dict[tuple[str, frozenset[str]], list[set[str]]] = defaultdict(list)
    for series in all_series:
        groups[series.label, frozenset(series.problems)].append(series.proved_ids)
    return [
        {
            "config": label,
            "runs": len(proved_sets),
            "mean": fmean(map(len, proved_sets)),
            "deviation": stdev(map(len, proved_sets)),
            "always": len(set.intersection(*proved_sets)),
            "ever": len(set.union(*proved_sets)),
        }
        for (label, _), proved_sets in groups.items()
        if len(proved_sets) > 1
    ]


def check_claims(all_series: Sequence[Series]) -> list[Statistics]:
    """Compare the proofs that a model claimed in prose with what any series settled."""
    proved_ids = {problem_id for series in all_series for problem_id in series.proved_ids}
    disproved_ids = {r.id for series in all_series for r in series.rows if r.status == "disproved"}
    return [
        {
            "series": series.name,
            "claimed": len(claimed_ids),
            "unconfirmed": sorted(claimed_ids - proved_ids),
            "disproved": sorted(claimed_ids & disproved_ids),
        }
        for series in all_series
        if (claimed_ids := {row.id for row in series.rows if row.claims_proof})
    ]


def _get_successful_ids(series: Series) -> set[str]:
    if series.is_audit:
        return {row.id for row in series.rows if series.is_passing(row)}
    return series.proved_ids


def find_regressions(all_series: Sequence[Series], baseline: Sequence[Series]) -> list[Statistics]:
    """Compare each series with the baseline's configuration of the same name, or its only one."""
    labels, regressions = {series.label for series in all_series}, []
    if len(baseline) > 1 and (
        missing := [old.label for old in baseline if old.label not in labels]
    ):
        raise UsageError(f"--baseline has configurations that no run has: {', '.join(missing)}")
    for old in baseline:
        for series in (new for new in all_series if len(baseline) == 1 or new.label == old.label):
            statuses: dict[str, str] = {row.id: row.status for row in series.rows}
            if series.is_audit:
                statuses |= {row.id: ", ".join(row.findings) for row in series.rows if row.findings}
            regressions += [
                {"series": series.name, "id": lost_id, "now": statuses.get(lost_id, "missing")}
                for lost_id in sorted(_get_successful_ids(old) - _get_successful_ids(series))
            ]
    return regressions
