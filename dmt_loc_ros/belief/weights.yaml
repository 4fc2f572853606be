# Written by benchmarks/fit_weights.py.
full:
  against:
    chance:
      constant: -7.672
      evidence: 2.77
      matches: 1.738
      missing: -2.064
      repeats: -0.862
      with_floor: 3.599
      unique_floor: 1.958
      missing_floor: -1.233
    object:
      constant: 16.359
      before: 2.062
      behind: 1.018
      rim: 0.0
      cut_off: -0.377
      with_floor: 1.264
      missing_floor: -1.378
    picture:
      constant: 10.165
      rest: 3.984
      cut_off: -1.191
      strange_frame: -18.943
    repeat:
      constant: 8.513
      evidence: 0.872
      sharp: 1.245
      relief: 0.894
      height: 3.866
      rim: 0.583
      similar: 2.886
      missing: -3.16
      common: -9.097
      repeats: -2.639
      with_floor: 0.477
      unique_floor: 0.865
      missing_floor: -1.194
  agreement:
    evidence: 0.858
    missing: -1.759
    similar: 4.03
    floor: 0.122
    missing_floor: -0.656
  levelling: 0.975
  refutation: 0.234
quick:
  against:
    chance:
      constant: -5.356
      evidence: 2.422
      matches: 1.004
      missing: -0.95
      repeats: -0.207
      with_floor: 0.948
      unique_floor: 1.074
      missing_floor: -1.604
    object:
      constant: 17.828
      before: 2.279
      behind: 0.285
      rim: 0.0
      cut_off: -1.171
      with_floor: 0.722
      missing_floor: -1.721
    picture:
      constant: 9.056
      rest: 2.383
      cut_off: -0.983
      strange_frame: -22.469
    repeat:
      constant: 22.089
      evidence: 1.044
      sharp: 2.069
      relief: 1.687
      height: 0.0
      rim: 0.029
      similar: 1.219
      missing: -2.964
      common: -21.419
      repeats: -0.823
      with_floor: 1.304
      unique_floor: 0.503
      missing_floor: -1.494
  agreement:
    evidence: 0.706
    missing: -1.502
    similar: 2.583
    floor: 0.244
    missing_floor: -0.497
  levelling: 1.0
  refutation: 0.234
