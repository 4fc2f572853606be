# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -8.469
    evidence: 2.039
    matches: 2.481
    match_rate: 4.126
    repeats: -0.832
  object:
    constant: 4.452
    size: 2.156
    beyond_object: 0.433
    rim_against: -1.896
    unlike: -11.102
    rival: -0.553
  picture:
    constant: 9.314
    beyond_object: 0.153
    rim_against: -3.55
    match_rate: -5.254
    unlike: -27.196
    similar: 7.21
  repeat:
    constant: 10.596
    repeats: -1.136
    evidence: 2.107
    rim_for: 0.747
    rim_against: -0.032
    missing: -12.318
    common: -11.435
    blocked: -2.016
    rival: -0.153
agreement:
  evidence: 0.703
  missing: -6.189
  similar: 2.97
  unlike: -1.102
