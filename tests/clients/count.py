"""count.py RESULTS FEWEST: prints a client's own statuses, and fails if it passed fewer cases than that."""

import json
import sys
from collections import Counter
from pathlib import Path

results = Path(sys.argv[1])
rows = json.loads(results.read_bytes())["results"]
counts = Counter(row["status"] for row in rows if row["runner"] != "reference")
print(f"{results.parent.name}: " + ", ".join(f"{count} {status}" for status, count in sorted(counts.items())))
if counts["pass"] < int(sys.argv[2]):
    sys.exit(f"at least {sys.argv[2]} cases should pass")
