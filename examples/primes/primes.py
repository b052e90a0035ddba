"""Answers each line {"n": PART, "size": NUMBERS} with the list of the primes in that part."""

import json
import math
import sys


def is_prime(number: int) -> bool:
    return number > 1 and all(number % d for d in range(2, math.isqrt(number) + 1))


def main() -> None:
    for line in sys.stdin:
        part = json.loads(line)
        numbers = range(part["n"] * part["size"], (part["n"] + 1) * part["size"])
        primes = [{"prime": number} for number in numbers if is_prime(number)]
        print(json.dumps(primes), flush=True)


if __name__ == "__main__":
    main()
