# Rank-order coding: what is lost when the order of the tokens is disturbed, and how soon the ranking is good.
name: What does the order of the tokens carry?
task: search
images: {source: demo, count: 60, labels: grounds}
queries: all
model: classic
seeds: [0, 1]
sweep:
  coordinator: [first-token, ip-match]
  emission: [fire-time, jittered, shuffled]
