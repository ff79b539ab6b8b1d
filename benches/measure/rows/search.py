"""One hybrid search over the synthetic corpus, against bm25s and usearch at the same recall."""

from collections.abc import Sequence
from statistics import mean

import numpy as np

from .. import python_search, stores, synthetic
from ..bench import Bench
from ..python_search import RESULTS
from ..report import Chart, Line, Result, figure, times

SPEED_UP, MIN_RECALL = 2, 0.98
# usearch gets the first of these search widths that brings its recall to within `RECALL_SLACK` of ours.
WIDTHS = (50, 64, 96, 128, 192, 256, 384, 512)
RECALL_SLACK = 0.005
METHOD = (
    "Synthetic passages: Zipf's law over 50,000 words, and clustered 384-d vectors of intrinsic dimension 32. Medians. "
    "The keyword stage runs beside embed and vector, so from each search's stages in /metrics, ragsplice's time is "
    "total - max(embed + vector, keyword) + max(vector, keyword). It includes the gate and mentions, which the peer "
    "lacks. The peer takes the best 50 from bm25s (NumPy back end) and then usearch, fuses them and takes ten texts "
    "from a list in memory."
)


def measure(bench: Bench) -> Result:
    count = bench.sizes.synthetic_passages
    corpus = synthetic.corpus(count, bench.sizes.searches)
    exact = np.argpartition(-(corpus.vector_only.vectors @ corpus.vectors.T), RESULTS)[:, :RESULTS].tolist()
    with synthetic.embedding_server(corpus):
        ingest = stores.ensure(bench, corpus, count)
        peer = python_search.open_or_build(bench, corpus)
        with stores.serving(bench, count, {"search": {"keyword_weight": 0.0, "follow_mentions": False}}) as proxy:
            our_recall = recall([list(map(int, proxy.search(text))) for text in corpus.vector_only.texts], exact)
        stages = stores.time_searches(bench, corpus, count)

    for width in WIDTHS:
        peer.vectors.expansion_search = width
        their_recall = recall(peer.nearest(corpus.vector_only), exact)
        if their_recall >= our_recall - RECALL_SLACK:
            break
    peer.median_ms(corpus.warm_up)
    ours, theirs = stages["given_vector"], peer.median_ms(corpus.hybrid)

    speed = Line(
        f"One hybrid search over {count:,} passages, given the query's vector",
        "twice as fast as bm25s + usearch",
        f"{times(theirs / ours)} as fast: {figure(ours)} against {figure(theirs)} ms "
        f"({figure(stages['one_after_another'])} ms with the stages one after another)",
        theirs / ours >= SPEED_UP,
    )
    recalls = f"{our_recall:.3f} (usearch {their_recall:.3f})"
    return Result(
        lines=[speed, Line("Its recall@10 of exact search", f"≥ {MIN_RECALL}", recalls, our_recall >= MIN_RECALL)],
        raw={
            "stages_ms": stages,
            "recall": our_recall,
            "peer": {"ms": theirs, "recall": their_recall, "expansion_search": width},
        },
        notes=[METHOD, *stores.staleness(bench, ingest)],
        charts=[Chart(f"Hybrid search, {count:,} passages (ms)", {"ragsplice": ours, "bm25s + usearch": theirs})],
    )


def recall(found: Sequence[Sequence[int]], exact: Sequence[Sequence[int]]) -> float:
    return mean(len(set(got) & set(wanted)) / RESULTS for got, wanted in zip(found, exact, strict=True))
