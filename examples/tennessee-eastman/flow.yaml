# Fault detection by PCA, as Russell, Chiang and Braatz (2000) ran it on the Tennessee Eastman plant.
# The files in data/ are generated. Set TEP to the directory with the real ones.
name: tennessee-eastman

x-variables: &variables [
  xmeas_1, xmeas_2, xmeas_3, xmeas_4, xmeas_5, xmeas_6, xmeas_7, xmeas_8, xmeas_9, xmeas_10, xmeas_11, xmeas_12,
  xmeas_13, xmeas_14, xmeas_15, xmeas_16, xmeas_17, xmeas_18, xmeas_19, xmeas_20, xmeas_21, xmeas_22, xmeas_23,
  xmeas_24, xmeas_25, xmeas_26, xmeas_27, xmeas_28, xmeas_29, xmeas_30, xmeas_31, xmeas_32, xmeas_33, xmeas_34,
  xmeas_35, xmeas_36, xmeas_37, xmeas_38, xmeas_39, xmeas_40, xmeas_41, xmv_1, xmv_2, xmv_3, xmv_4, xmv_5, xmv_6,
  xmv_7, xmv_8, xmv_9, xmv_10, xmv_11]

vertices:
  readings:
    key: run
    read_file:
      path: ${TEP:-data}/d*_te.dat
      columns: *variables
      file_field: run

  scores:
    from: readings
    pca:
      fields: *variables
      components: 11
      train:
        path: ${TEP:-data}/d00.dat
        transposed: true
      calibrate: ${TEP:-data}/d00_te.dat

  # The rest scores the detector. Each run has 960 rows, and its fault starts after 160.
  numbered:
    from: scores
    rolling:
      count: 960
      fields:
        row: count()

  faulty:
    from: numbered
    filter: row > 160

  rates:
    from: faulty
    window:
      count: 800
      fields:
        missed_by_t2: round(count(t2 <= t2_limit) / count(), 3)
        missed_by_spe: round(count(spe <= spe_limit) / count(), 3)
        limit_of_t2: round(last(t2_limit), 3)
        limit_of_spe: round(last(spe_limit), 3)

  brief:
    from: rates
    select:
      drop: [window_start, window_end]

  report:
    from: brief
    write_file:
      path: "-"
      format: csv
