# Written by benchmarks/fit_weights.py.
against:
  chance:
    constant: -15.441
    evidence: 2.762
    matches: 3.546
    missing: -8.244
    repeats: -1.445
  object:
    constant: 11.435
    size: 1.11
    concave: 1.797
    rim: 0.398
    cut_off: -0.911
    missing: -3.505
  picture:
    constant: 4.76
    rest: 12.42
    framed: -2.937
    strange_frame: -18.161
  repeat:
    constant: 8.578
    evidence: 1.999
    sharp: 0.387
    height: 10.922
    rim: 0.547
    similar: 3.77
    missing: -15.335
    common: -16.755
    blocked: -4.178
    repeats: -2.19
agreement:
  evidence: 0.59
  missing: -6.746
  similar: 2.885
levelling: 1.0
refutation: 0.177
