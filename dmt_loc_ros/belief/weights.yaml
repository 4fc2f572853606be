# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -15.251
    evidence: 3.087
    matches: 3.716
    missing: -9.349
    repeats: -1.224
  object:
    constant: 14.58
    before: 2.021
    behind: 0.787
    rim: 0.258
    cut_off: -0.667
  picture:
    constant: 11.19
    rest: 3.592
    cut_off: -1.285
    strange_frame: -24.558
  repeat:
    constant: 7.759
    evidence: 1.958
    sharp: 0.878
    height: 13.766
    rim: 0.747
    similar: 2.071
    missing: -14.217
    common: -14.851
    blocked: -3.596
    repeats: -1.946
agreement:
  evidence: 0.751
  missing: -6.166
  similar: 2.201
levelling: 1.0
refutation: 0.186
