"""Prints one run of the table in docs/performance.md. Names of groups as arguments run only those."""

import sys

from benchmarks import loads, processes, tpch, views

GROUPS = {
    "merge": views.against_others,
    "rows": views.by_rows,
    "commits": views.by_commits,
    "routing": views.routing,
    "loads": loads.measure,
    "start": processes.start,
    "tpch": tpch.measure,
    "memory": processes.memory,
}

print("| Work | bqmv | Compared with | Ratio | Goal | Met |\n|---|---|---|---|---|---|")
for name in sys.argv[1:] or GROUPS:
    for row in GROUPS[name]():
        print(row, flush=True)
