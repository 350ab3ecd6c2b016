# An odd colour or orientation pops out at any set size. A conjunction of the two does not.
name: What pops out?
task: scanpath
images: {source: displays, set_sizes: [4, 9, 16, 25], repeats: 8}
model: {name: classic, foas: 30, inhibition_radius: 0.08}
