# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -7.482
    evidence: 2.617
    matches: 1.919
    missing: -8.923
    repeats: 0.0
    with_floor: 7.746
    unique_floor: 2.045
    missing_floor: -2.179
  object:
    constant: 14.205
    before: 1.834
    behind: 0.975
    rim: 0.452
    cut_off: -0.581
    with_floor: 1.614
    missing_floor: -1.845
  picture:
    constant: 12.242
    rest: 2.557
    cut_off: -1.284
    strange_frame: -24.251
  repeat:
    constant: 9.032
    evidence: 1.443
    sharp: 1.034
    height: 5.169
    rim: 0.734
    similar: 3.728
    missing: -17.637
    common: -14.847
    blocked: -2.656
    repeats: -2.686
    with_floor: 0.466
    unique_floor: 1.018
    missing_floor: -0.125
agreement:
  evidence: 0.748
  missing: -4.981
  similar: 2.598
  floor: 0.165
  missing_floor: -0.691
levelling: 0.974
refutation: 0.234
