# Finds the primes below 200,000, in 80 parts. On a cluster, the four shards go to different nodes.
name: primes

vertices:
  parts:
    count: 80

  search:
    from: parts
    parallel: 4
    task:
      command: [python3, primes.py]
      constants: {size: 2500}

  found:
    from: search
    write_file:
      path: out/primes.jsonl
