# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -7.275
    evidence: 2.631
    matches: 1.66
    missing: -2.21
    repeats: -1.04
    with_floor: 4.29
    unique_floor: 1.938
    missing_floor: -1.197
  object:
    constant: 16.3
    before: 2.158
    behind: 1.021
    rim: 0.123
    cut_off: -0.504
    with_floor: 1.907
    missing_floor: -1.063
  picture:
    constant: 10.737
    rest: 1.466
    cut_off: -1.106
    strange_frame: -18.441
  repeat:
    constant: 10.259
    evidence: 1.013
    sharp: 1.252
    relief: 0.888
    height: 2.766
    rim: 0.669
    similar: 2.575
    missing: -3.469
    common: -10.756
    repeats: -2.569
    with_floor: 0.565
    unique_floor: 0.828
    missing_floor: -1.036
agreement:
  evidence: 0.878
  missing: -1.789
  similar: 4.121
  floor: 0.163
  missing_floor: -0.668
levelling: 1.0
refutation: 0.229
