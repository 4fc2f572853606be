# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -7.472
    evidence: 2.623
    matches: 1.919
    missing: -8.946
    with_floor: 7.505
    unique_floor: 2.036
    missing_floor: -2.16
  object:
    constant: 14.195
    before: 1.827
    behind: 0.98
    rim: 0.451
    cut_off: -0.58
    with_floor: 1.622
    missing_floor: -1.842
  picture:
    constant: 12.271
    rest: 2.532
    cut_off: -1.286
    strange_frame: -24.27
  repeat:
    constant: 8.912
    evidence: 1.471
    sharp: 1.034
    height: 5.482
    rim: 0.732
    similar: 3.746
    missing: -17.562
    common: -14.855
    blocked: -2.614
    repeats: -2.66
    with_floor: 0.417
    unique_floor: 1.047
    missing_floor: -0.175
agreement:
  evidence: 0.748
  missing: -4.981
  similar: 2.598
  floor: 0.165
  missing_floor: -0.691
levelling: 0.967
refutation: 0.234
