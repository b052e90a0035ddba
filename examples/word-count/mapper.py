"""Answers each line {"line": TEXT} with a list of its words, and how often it has each."""

import json
import re
import sys
from collections import Counter

for line in sys.stdin:
    counts: Counter[str] = Counter(re.findall("[a-z]+", json.loads(line)["line"].lower()))
    print(json.dumps([{"word": word, "n": n} for word, n in counts.items()]), flush=True)
