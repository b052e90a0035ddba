"""Answers each line {"n": …, "base": …, "slope": …} with {"value": base + slope · n}."""

import json
import sys

for line in sys.stdin:
    record = json.loads(line)
    value: int = record["base"] + record["slope"] * record["n"]
    print(json.dumps({"value": value}), flush=True)
