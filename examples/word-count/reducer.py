"""Adds a record's n to the state of its word, and answers with the count so far."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    count: int = request["state"] + request["record"]["n"]
    result = {"word": request["record"]["word"], "count": count}
    print(json.dumps({"record": result, "state": count}), flush=True)
