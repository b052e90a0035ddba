"""Answers each line with the product of the sums in its left and right."""

import json
import sys

for line in sys.stdin:
    record = json.loads(line)
    product: int = record["left"]["sum"] * record["right"]["sum"]
    print(json.dumps({"product": product}), flush=True)
