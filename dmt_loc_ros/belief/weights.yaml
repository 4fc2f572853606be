# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -6.357
    evidence: 2.322
    matches: 1.713
    missing: -9.873
    with_floor: 4.351
    unique_floor: 1.62
    missing_floor: -2.555
  object:
    constant: 15.311
    before: 2.08
    behind: 1.071
    rim: 0.399
    cut_off: -0.556
    with_floor: 2.024
    missing_floor: -1.721
  picture:
    constant: 10.86
    rest: 1.295
    cut_off: -1.069
    strange_frame: -20.791
  repeat:
    constant: 10.41
    evidence: 1.547
    sharp: 1.35
    height: 4.535
    rim: 0.913
    similar: 2.452
    missing: -18.555
    common: -15.718
    blocked: 0.0
    repeats: -1.501
    with_floor: 0.251
    unique_floor: 1.2
    missing_floor: -0.107
agreement:
  evidence: 0.935
  missing: -7.969
  similar: 2.365
  floor: 0.17
  missing_floor: -0.701
levelling: 1.0
refutation: 0.234
