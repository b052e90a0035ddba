# Counts the words of a text with five mappers and three reducers.
name: word-count

vertices:
  once:
    count: 1

  text:
    from: once
    task:
      command: [cat, "${TEXT:-../../LICENSE}"]
      args: []
      output: lines
      into: lines

  lines:
    from: text
    split:
      over: lines
      as: line

  # Answers each line with a list, which gives a record for each word.
  mappers:
    from: lines
    parallel: 5
    task:
      command: [python3, mapper.py]

  # Each word's count so far is state, which microflow keeps.
  reducers:
    from: mappers
    key: word
    parallel: 3
    task:
      command: [python3, reducer.py]
      state: 0

  totals:
    from: reducers
    gather:
      same: [word]
      fields:
        count: last(count)

  table:
    from: totals
    write_file:
      path: out/counts.csv
