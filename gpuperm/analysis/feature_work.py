"""How much work a feature test will be, judged from its size before any of it is done."""

import math

from gpuperm.execution.backends import BATCH_SECONDS
from gpuperm.execution.batches import SHUFFLE_FLOPS, fused_flops
from gpuperm.execution.progress import say_if_long
from gpuperm.execution.rates import thread_rates
from gpuperm.execution.run import Run
from gpuperm.execution.workers import is_cluster
from gpuperm.options import FeatureOptions
from gpuperm.resampling.corrections import lone_factor
from gpuperm.resampling.counting import INTERVAL_DRAWS
from gpuperm.resampling.decisions import MARGINAL_EXCEEDANCES, REFIT_EXCEEDANCES

MOST_DRAWS = 10**11

QUICK_FLOPS = 1e11
"""So little takes no machine long, and its speed need not be measured."""


def expected_flops(
    n_samples: int, n_features: int, n_responses: int, n_fits: int, options: FeatureOptions
) -> float:
    """For a table with few associated features. Refuses a run that could not end."""
    rank, n_joint = min(n_samples, n_features), n_responses // n_fits
    n_tests = n_features * (1 if options.statistic == "vip" else n_responses)
    lone_hit = REFIT_EXCEEDANCES * lone_factor(options.correction, n_tests) / options.alpha
    if (draws := options.count or max(lone_hit, REFIT_EXCEEDANCES / options.filter_alpha)) > MOST_DRAWS:
        raise ValueError(
            f"A feature could need {draws:.0e} permutations, and the limit is {MOST_DRAWS:.0e}. "
            "Raise alpha and filter_alpha, or set a lower n_permutations."
        )
    factoring = max(n_samples, n_features) * rank**2 + 10 * rank**3
    # Left to itself, a feature is counted until it has enough exceedances, and the luckiest takes longest.
    longest = options.count or MARGINAL_EXCEEDANCES * n_features * n_joint
    typical = options.count or MARGINAL_EXCEEDANCES * math.log(1 + n_features) * n_joint
    marginal = n_responses * n_samples * (4 * SHUFFLE_FLOPS * longest + 3 * n_features * typical)

    n_passed = n_features * min(1, 1.5 * options.filter_alpha * n_joint)
    n_counted = lone_hit + INTERVAL_DRAWS * n_features / 5
    if options.null == "response":
        refits = (n_features * options.count if options.count else n_counted) * (2 * rank + 400)
    elif options.null == "subset":
        refits = (options.count or lone_hit / 10) * 100 * rank**3
    else:
        n_refits = n_passed * (options.count or INTERVAL_DRAWS / 2)
        if not options.count and not options.estimate_tails:
            n_refits = n_counted
        one = fused_flops(n_samples, rank, n_joint, max(4, n_joint)) * max(1, n_joint / 7)
        refits = n_fits * n_refits * one * 0.6  # most are made in float32
    return factoring + marginal + refits


def announce(run: Run, flops: float) -> None:
    """Say how long a long run will take, unless a checkpoint or a cluster makes that unknown."""
    if flops < QUICK_FLOPS or run.checkpoint.header or is_cluster(run.backend):
        return
    device = run.devices.choose(flops)
    is_gpu = device.name == "cuda"
    say_if_long(
        flops / (device.batch_flops / BATCH_SECONDS if is_gpu else run.n_threads * thread_rates().double)
    )
