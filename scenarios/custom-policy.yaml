name: Does an impatient coordinator lose much?
images: {source: demo, count: 120}
top: 10
sweep:
  coordinator:
    - rank-order
    - policies/impatient.py:Impatient
    - {name: "policies/impatient.py:Impatient", patience: 16}
