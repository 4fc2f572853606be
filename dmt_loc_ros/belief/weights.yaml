# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -6.495
    evidence: 2.314
    matches: 1.775
    missing: -9.959
    with_floor: 4.393
    unique_floor: 1.688
    missing_floor: -2.478
  object:
    constant: 15.006
    before: 2.021
    behind: 1.059
    rim: 0.395
    cut_off: -0.554
    with_floor: 2.041
    missing_floor: -1.7
  picture:
    constant: 10.923
    rest: 1.177
    cut_off: -1.074
    strange_frame: -20.377
  repeat:
    constant: 9.351
    evidence: 1.537
    sharp: 1.354
    height: 5.459
    rim: 0.852
    similar: 2.657
    missing: -18.898
    common: -14.697
    blocked: 0.0
    repeats: -2.252
    with_floor: 0.256
    unique_floor: 1.113
    missing_floor: -0.34
agreement:
  evidence: 0.935
  missing: -7.969
  similar: 2.365
  floor: 0.17
  missing_floor: -0.701
levelling: 1.0
refutation: 0.234
