# The spread is in times between two FOAs. At 1 most paths have FOAs that swap, and by 8 little of their order is left.
name: How much jitter does each coordinator bear, with and without the gist?
task: search
images: {source: demo, count: 24, labels: grounds}
model: classic
emission: jittered
sweep:
  coordinator: [rank-order, race, exhaustive, first-token, ip-match, ip-match-timed]
  emission.gist: [true, false]
  emission.spread: [0, 1, 3, 8]
