# Finds faults of a water pump, and scores that as the SKAB benchmark does.
# The file in data/ is generated. Set SKAB to the directory with the real ones.
name: pump

vertices:
  readings:
    key: run
    read_file:
      path: ${SKAB:-data}/${RUNS:-*}/*.csv
      time: datetime
      file_field: run

  # The temperatures are left out: they drift as the rig warms up, with no fault.
  smooth:
    from: readings
    rolling:
      count: 5
      fields:
        vibration_1: avg(Accelerometer1RMS)
        vibration_2: avg(Accelerometer2RMS)
        amps: avg(Current)
        volts: avg(Voltage)
        bar: avg(Pressure)
        flow: avg(field("Volume Flow RateRMS"))

  scores:
    from: smooth
    pca:
      fields: [vibration_1, vibration_2, amps, volts, bar, flow]
      train: 400

  trained:
    from: scores
    filter: t2 != nil

  excess:
    from: trained
    map:
      excess: max(t2 / t2_limit, spe / spe_limit)

  # An alarm starts at twice the limit, and ends back at the limit.
  alarms:
    from: excess
    threshold:
      field: excess
      above: 2
      hysteresis: 1

  brief:
    from: alarms
    select: [datetime, run, alarm, suspect]

  journal:
    from: brief
    write_file:
      path: out/alarms.csv

  # The rest scores the detector against the label anomaly, over all runs.
  totals:
    from: alarms.all
    key: []
    window:
      count: 1_000_000_000
      fields:
        rows: count()
        hits: count(alarm == "high" && anomaly == 1)
        false_alarms: count(alarm == "high" && anomaly == 0)
        misses: count(alarm != "high" && anomaly == 1)
        f1: round(2 * hits / (2 * hits + false_alarms + misses), 3)
        false_alarm_percent: round(100 * false_alarms / count(anomaly == 0), 1)

  score:
    from: totals
    select:
      drop: [window_start, window_end]

  report:
    from: score
    write_file:
      path: "-"
