# How many boxed examples does a concept need?
task: label
images: {source: demo, count: 24}
sweep:
  examples: [1, 2, 4]
