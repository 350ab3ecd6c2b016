name: What does waking fewer agents cost?
task: search
images: {source: demo, count: 120}
queries: all
top: 10
sweep:
  coordinator: [exhaustive, rank-order, first-token]
