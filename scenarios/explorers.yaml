name: How many fixations does a find take?
task: explore
images: {source: demo, count: 12}
top: 60
sweep:
  explorer: [guided, random]
  budget: [1, 10]
