# Works out (x + y) · (x + y), with x = 1 + n and y = 2n, in five tasks and two languages.
name: arithmetic

vertices:
  numbers:
    count: 5

  # Python workers, which stay running.
  x:
    from: numbers
    task:
      command: [python3, line.py]
      constants: {base: 1, slope: 1}
  y:
    from: numbers
    task:
      command: [python3, line.py]
      constants: {base: 0, slope: 2}

  terms:
    from: [x, y]
    join:

  # A shell script that knows nothing of microflow, started for each record.
  left:
    from: terms
    task: &add
      command: [sh, add.sh]
      args: ['{x.value}', '{y.value}']
      output: json
      into: sum
  right:
    from: terms
    task: *add

  factors:
    from: [left, right]
    join:

  product:
    from: factors
    task:
      command: [python3, multiply.py]

  show:
    from: product
    write_file:
      path: "-"
