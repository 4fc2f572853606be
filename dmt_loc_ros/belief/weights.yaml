# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -7.49
    evidence: 2.596
    matches: 1.706
    missing: -2.225
    repeats: -1.354
    with_floor: 5.898
    unique_floor: 1.884
    missing_floor: -1.463
  object:
    constant: 15.521
    before: 2.118
    behind: 0.929
    rim: 0.22
    cut_off: -0.545
    with_floor: 2.206
    missing_floor: -1.083
  picture:
    constant: 11.26
    rest: 0.909
    cut_off: -1.12
    strange_frame: -19.402
  repeat:
    constant: 11.651
    evidence: 1.158
    sharp: 1.214
    relief: 0.836
    height: 3.289
    rim: 0.643
    similar: 2.295
    missing: -3.514
    common: -12.929
    blocked: 0.0
    repeats: -2.715
    with_floor: 0.525
    unique_floor: 0.736
    missing_floor: -1.098
agreement:
  evidence: 0.878
  missing: -1.791
  similar: 4.129
  floor: 0.163
  missing_floor: -0.669
levelling: 1.0
refutation: 0.229
