# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -11.518
    evidence: 2.585
    matches: 2.684
    missing: -6.52
    repeats: -1.109
  object:
    constant: 5.751
    size: 4.415
    rest: 0.407
    missing: -5.682
    rival: 0.0
  picture:
    constant: 1.333
    height: 25.814
    rest: 13.039
    rim_against: -4.74
    sharp: -0.731
    missing: -9.226
  repeat:
    constant: 5.716
    evidence: 1.041
    sharp: 0.517
    height: 4.878
    rim_for: 0.644
    missing: -10.372
    misplaced: -1.709
    common: -12.326
    blocked: -4.999
    repeats: -2.193
agreement:
  evidence: 0.621
  missing: -6.413
  similar: 2.663
levelling: 0.849
refutation: 0.197
