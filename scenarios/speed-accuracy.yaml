# A race decides at a threshold. A lower one gives a quicker answer, and a worse one.
name: What does a quick decision cost?
task: search
images: {source: demo, count: 48}
coordinator: race
top: 20
sweep:
  coordinator.threshold: [0.25, 0.5, 1, 2, 4]
  emission: [fire-time, shuffled]
