name: totals
vertices:
  readings:
    read_file:
      path: "-"
  totals:
    from: readings
    key: pump
    total:
      field: litres
  report:
    from: totals
    write_file:
      path: "-"
subflows:
  sense: [readings]
  count: [totals, report]
